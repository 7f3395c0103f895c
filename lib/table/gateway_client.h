/* Where this host's gateway is, and how to ask it for a table's URL. The gateway does the lookup
 * itself, so that a query costs the catalog one request. */
#ifndef ICEFENCE_TABLE_GATEWAY_CLIENT_H
#define ICEFENCE_TABLE_GATEWAY_CLIENT_H

#include "table/client.h"

/* The route behind iceberg_url. No bucket's name starts with an underscore. */
#define GATEWAY_URL_ROUTE "/_icefence/v1/url"

/* A small object that any holder of the key may read, to test the path. No pin has this bucket. */
#define GATEWAY_PROBE_ROUTE "/icefence/probe"

/* Starts each refusal, so that it stands out in ClickHouse's message. */
#define GATEWAY_MESSAGE_PREFIX "icefence: "

enum {
    GATEWAY_GRACE_MS = 500 /* lets the gateway's own message about a silent catalog arrive first */
};

typedef struct {
    const char *listen; /* as in 127.0.0.1:8183 */
    const char *access_key;
    const char *secret_key;
} gateway_config;

/* Reads [gateway]. ERR_CONFIG if it has no key, or an address that is not on loopback. */
status gateway_config_of(const client *from, gateway_config *out, error *err);

/* One signed GET of a path and query. Any reply is OK, whatever its code. */
status gateway_get(arena *scope, const gateway_config *gateway, const char *target, deadline due,
                   size_t reply_limit, http_response *response, error *err);

/* Whether the reply is a gateway's refusal, which `err` then holds. */
bool gateway_refusal(const http_response *response, error *err);

/* Where the gateway caches files on disk. NULL when memory runs out. */
const char *gateway_cache_folder(arena *scope, const client *from);

/* Fails unless a gateway answers on this host, and takes our key. */
status gateway_probe(const client *from, error *err);

/* One run of a query. Clients reuse ids, so the id alone does not tell runs apart. */
typedef struct {
    slice id;
    int64_t start_ms;
} query_identity;

/* The URL of the snapshot that `table` names now. With a `query`, it is the URL that the query was
 * first given for that table. */
status gateway_url(arena *scope, const client *from, slice table, const query_identity *query,
                   const char **url, error *err);

#endif
