/* The client of one Iceberg REST catalog. Safe to share between threads. It fetches the catalog's
 * configuration and logs in when first needed. Errors name the catalog. */
#ifndef ICEFENCE_REST_CATALOG_H
#define ICEFENCE_REST_CATALOG_H

#include "net/http.h"
#include "rest/table_ref.h"
#include "json/json.h"

typedef struct catalog catalog;

/* `settings` are the values of its config section; they and `name` must outlive `owner`. */
status catalog_new(arena *owner, const char *name, const pairs *settings, catalog **out,
                   error *err);

const char *catalog_name(const catalog *from);

/* What the config file says, as opposed to catalog_config's `properties`. */
const pairs *catalog_settings(const catalog *from);

size_t catalog_reply_limit(const catalog *from);
http_tls catalog_tls(const catalog *from);

/* Where the credentials of the last request came from, or NULL unless they came from a provider. */
const char *catalog_login_origin(arena *scope, const catalog *from);

/* Whether the config file names the host of `url`, so that configured credentials may go there. */
bool catalog_trusts(const catalog *from, const char *url);

/* The reply to GET /v1/config. */
typedef struct {
    pairs properties;                /* its defaults, then our settings, then its overrides */
    const char *base_url;            /* up to and including the prefix */
    const char *separator;           /* between namespace levels; percent-encoded */
    int64_t idempotency_lifetime_ms; /* 0 if it does not support Idempotency-Key */
    bool has_views;                  /* it lists the route that loads a view */
} catalog_config;

/* `*served` is valid until `scope` ends. */
status catalog_get_config(arena *scope, catalog *from, deadline due, const catalog_config **served,
                          error *err);

typedef enum {
    ROUTE_NAMESPACES, /* .../namespaces */
    ROUTE_NAMESPACE,  /* .../namespaces/{namespace} */
    ROUTE_TABLES,     /* .../namespaces/{namespace}/tables */
    ROUTE_TABLE,      /* .../namespaces/{namespace}/tables/{table} */
    ROUTE_NAMED_VIEW, /* .../namespaces/{namespace}/views/{view} */
} catalog_route;

typedef struct {
    const char *method;
    catalog_route route;
    const table_id *id;
    const char *query;           /* already encoded, or NULL */
    slice body;                  /* JSON */
    const char *etag;            /* for If-None-Match, or NULL */
    const char *idempotency_key; /* or NULL */
    bool wants_storage_keys;     /* asks for vended credentials, if so configured */
    bool repeatable;             /* a POST that may be retried; GET and HEAD always may */
    deadline due;
} catalog_request;

/* Sends one authenticated request. Any reply is OK, whatever its code; see catalog_explain. A
 * request that is not repeatable is sent again only after a 401 or 419 (with a new token) or a
 * redirect that keeps the method, which all say that it was not processed. After a failure,
 * `response->sent` says whether it may have reached the catalog. */
status catalog_send(arena *scope, catalog *to, const catalog_request *request,
                    http_response *response, error *err);

/* Turns a reply that is not a success into an error with the catalog's own words, and returns its
 * status: ERR_INVALID (400), ERR_DENIED, ERR_NOT_FOUND, ERR_CONFLICT (409) or ERR_UNAVAILABLE.
 * A 404 is ERR_UNAVAILABLE if it is not JSON, and ERR_MALFORMED if it is about a file. */
status catalog_explain(catalog *from, const http_response *response, error *err);

/* Whether the catalog says that `id` is a view; false if it cannot say. This costs a request, so it
 * is for explaining a table that was not found. */
bool catalog_is_view(catalog *from, const table_id *id, deadline due);

/* Follow every page. `parent` may have no levels, for the top. Results have all their levels. */
typedef VECTOR(table_id) table_id_list;
status catalog_list_namespaces(arena *scope, catalog *from, const table_id *parent, deadline due,
                               table_id_list *out, error *err);
status catalog_list_tables(arena *scope, catalog *from, const table_id *parent, deadline due,
                           table_id_list *out, error *err);

#endif
