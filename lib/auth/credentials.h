/* Where keys and tokens come from, for storage and for catalog logins alike.
 *
 * A provider is one way to get credentials: the config, the environment, an OAuth2 server. A
 * caller lists the providers that suit it, and credentials_find picks the first that is set up. The
 * caller then asks for credentials before every request, and so always gets current ones. */
#ifndef ICEFENCE_AUTH_CREDENTIALS_H
#define ICEFENCE_AUTH_CREDENTIALS_H

#include "net/http.h"

/* Keys to sign with, or a bearer token. What is missing is NULL. */
typedef struct {
    const char *access_key;
    const char *secret_key;
    const char *session_token;
    const char *token;
} credentials;

/* What the providers that send requests need from their caller. */
typedef struct {
    const char *section;     /* names the config section in errors, as in "catalog.default" */
    const char *default_url; /* of the token endpoint, unless the settings name one */
    http_tls tls;
    /* Adds the caller's own headers to a login request. */
    status (*add_headers)(arena *scope, const void *context, http_request *request, error *err);
    const void *context;
} login_options;

typedef struct credential_provider credential_provider;
typedef struct credential_cache credential_cache;

/* A provider with what it needs. Copy it freely: copies share the cache. */
typedef struct {
    const credential_provider *provider; /* NULL if there are no credentials */
    pairs settings;
    const credentials *property_names; /* the key in `settings` of each member, or NULL */
    credentials fixed;                 /* set by a provider that has no `fetch` */
    const login_options *login;        /* these two are for providers with a `fetch` */
    credential_cache *cache;
} credential_source;

struct credential_provider {
    const char *name;
    /* Whether the settings or the environment select this provider. It does no I/O. */
    bool (*find)(credential_source *source);
    /* Gets new credentials, and says how long they last. NULL if `find` sets `source->fixed`. */
    status (*fetch)(arena *scope, const credential_source *source, deadline due, credentials *out,
                    int64_t *lifetime_ms, error *err);
};

extern const credential_provider properties_provider, aws_environment_provider, oauth2_provider,
    google_provider;

/* The places to look for AWS keys, in order. Lists of providers end with NULL. */
extern const credential_provider *const aws_providers[];

/* Sets `source->provider` to the first of `providers` that applies, or NULL. */
void credentials_find(credential_source *source, const credential_provider *const *providers);

/* It ends with `owner`. NULL if memory runs out. */
credential_cache *credential_cache_new(arena *owner);

/* Credentials for one request, valid until `scope` ends. New ones are fetched if the cached ones
 * are about to expire, or are `rejected` (an earlier result that a server refused, or NULL). Safe
 * to call from several threads, which then share one fetch. */
status credentials_get(arena *scope, const credential_source *source, const credentials *rejected,
                       deadline due, const credentials **out, error *err);

/* What was last fetched, or NULL. */
const credentials *credentials_cached(arena *scope, const credential_source *source);

#endif
