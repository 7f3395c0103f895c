/* Where keys and tokens come from, for storage and for catalog logins alike.
 *
 * A provider is one way to get credentials: the config, the environment, an OAuth2 server, a
 * cloud's metadata service. A caller lists the providers that suit it, and the first that has
 * credentials is used. The caller asks before every request, and so always gets current ones. */
#ifndef ICEFENCE_AUTH_CREDENTIALS_H
#define ICEFENCE_AUTH_CREDENTIALS_H

#include "net/http.h"

/* Keys to sign with, or a bearer token. What is missing is NULL. */
typedef struct {
    const char *access_key;
    const char *secret_key;
    const char *session_token;
    const char *token;
    const char *origin; /* where they came from, for people to read */
} credentials;

/* A lifetime that nobody stated. Such credentials are fetched again every few minutes. */
#define LIFETIME_UNSTATED INT64_MAX

/* What the providers that send requests need from their caller. */
typedef struct {
    const char *section;     /* names the config section in errors, as in "catalog.default" */
    const char *default_url; /* of the token endpoint, unless the settings name one */
    const char *scope;       /* what a token from Entra ID is for; NULL for Azure Storage */
    http_tls tls;
    /* Adds the caller's own headers to a login request. Optional. */
    status (*add_headers)(arena *scope, const void *context, http_request *request, error *err);
    const void *context;
} login_options;

typedef struct credential_provider credential_provider;
typedef struct credential_cache credential_cache;

/* A provider with what it needs. Copy it freely: copies share the cache. */
typedef struct {
    const credential_provider *provider;         /* NULL if there are no credentials */
    const credential_provider *const *providers; /* the list that it was found in, or NULL */
    pairs settings;
    const credentials *property_names; /* the key in `settings` of each member, or NULL */
    credentials fixed;                 /* set by a provider that has no `fetch` */
    bool is_configured;                /* set by a provider that the settings themselves select */
    bool is_optional;                  /* finding none is no error: requests go unsigned */
    bool has_answered;                 /* in `fetch`: this provider gave credentials before */
    login_options login;
    credential_cache *cache; /* without one, nothing is fetched */
} credential_source;

struct credential_provider {
    const char *name;
    /* Whether the settings or the environment select this provider. It does no I/O. NULL if only
     * `fetch` can tell. */
    bool (*find)(credential_source *source);
    /* Gets new credentials, and says how long they last. ERR_NOT_FOUND means that there are none
     * here, and passes on to the next provider. NULL if `find` sets `source->fixed`. */
    status (*fetch)(arena *scope, const credential_source *source, deadline due, credentials *out,
                    int64_t *lifetime_ms, error *err);
};

extern const credential_provider properties_provider, oauth2_provider;
extern const credential_provider aws_anonymous_provider, aws_role_provider,
    aws_named_profile_provider, aws_environment_provider, aws_web_identity_provider,
    aws_profile_provider, aws_container_provider, aws_instance_provider;
extern const credential_provider google_file_provider, google_metadata_provider;
extern const credential_provider azure_secret_provider, azure_workload_provider,
    azure_managed_provider;

/* Each cloud's providers, in the order of its SDKs. Lists of providers end with NULL. */
#define AWS_KEY_PROVIDERS                                                                          \
    &properties_provider, &aws_named_profile_provider, &aws_environment_provider,                  \
        &aws_web_identity_provider, &aws_profile_provider, &aws_container_provider,                \
        &aws_instance_provider
#define GOOGLE_TOKEN_PROVIDERS &google_file_provider, &google_metadata_provider
#define AZURE_TOKEN_PROVIDERS                                                                      \
    &azure_secret_provider, &azure_workload_provider, &azure_managed_provider

/* For S3. */
extern const credential_provider *const aws_providers[];

/* Sets `source->provider` to the first of `providers` that applies, or NULL. */
void credentials_find(credential_source *source, const credential_provider *const *providers);

/* Asks each of `providers` in turn, past any cache, and sets `*chosen` to the one that answered.
 * The message of ERR_NOT_FOUND says where it looked. */
status credentials_search(arena *scope, const credential_source *source,
                          const credential_provider *const *providers, deadline due,
                          const credential_provider **chosen, credentials *out,
                          int64_t *lifetime_ms, error *err);

/* It ends with `owner`. NULL if memory runs out. */
credential_cache *credential_cache_new(arena *owner);

/* Gives a new cache credentials to start with, whose texts must outlive it. */
void credential_cache_start_with(credential_cache *fresh, credentials first, int64_t lifetime_ms);

/* Makes a new cache give no credentials, and look for none, until a request is refused. */
void credential_cache_start_unsigned(credential_cache *fresh);

/* Credentials for one request, valid until `scope` ends. New ones are fetched if the cached ones
 * are about to expire, or are `rejected` (an earlier result that a server refused, or NULL). Safe
 * to call from several threads, which then share one fetch. */
status credentials_get(arena *scope, const credential_source *source, const credentials *rejected,
                       deadline due, const credentials **out, error *err);

/* Sends a request to a store once, with `keys`, or unsigned if they are empty. */
typedef status (*credential_sender)(void *context, const credentials *keys, http_response *response,
                                    error *err);

/* Calls `send` with current credentials, and again with new ones if the store refuses those. Any
 * reply is OK, except a refusal when there are no credentials: that error says where we looked. */
status credentials_send(const credential_source *source, deadline due, credential_sender send,
                        void *context, http_response *response, error *err);

/* The credentials in use, without fetching any; or NULL. */
const credentials *credentials_cached(arena *scope, const credential_source *source);

/* Overwrites `secret`, which may be NULL, wherever it occurs in the message. */
void credentials_hide(error *err, const char *secret);

#endif
