/* An Iceberg REST catalog as a function from a request to a reply. It knows no sockets, starts no
 * threads and keeps no global state; any number of threads may call it. */
#ifndef ICEFENCE_SERVER_SERVER_H
#define ICEFENCE_SERVER_SERVER_H

#include "server/principals.h"
#include "server/store/store.h"
#include "storage/storage.h"

enum {
    SERVER_MOST_BODY_BYTES = 16 * 1024 * 1024,
    SERVER_MOST_ANONYMOUS_BODY_BYTES = 16 * 1024,
    SERVER_MOST_REPLY_PARTS = 5
};

/* What it points to must outlive the server. */
typedef struct {
    catalog_store *store;
    location warehouse;
    storage files; /* `allowed` must include the warehouse */
    bool strict;
    principal_list principals; /* if empty, every request is let in */
    pairs client_properties;   /* the defaults of /v1/config */
    size_t cache_bytes;
    int64_t token_lifetime_s;
    int64_t sweep_after_ms; /* how long a commit may take to swap in the file that it wrote */
    void (*log)(void *context, slice line); /* one JSON object and a newline; or NULL */
    void *log_context;
} server_settings;

typedef struct {
    const char *method;
    const char *path;  /* still encoded */
    const char *query; /* still encoded; NULL or "" if there is none */
    pairs headers;
    slice body; /* padded like a buf's contents */
} server_request;

/* The body is its parts joined. A table's metadata is not copied out of the cache. */
typedef struct {
    int code;
    const char *content_type; /* NULL without a body */
    const char *etag;         /* or NULL */
    slice parts[SERVER_MOST_REPLY_PARTS];
    size_t part_count;
} server_reply;

typedef struct server server;

/* Has the default sizes and times, and nothing else. */
server_settings server_defaults(void);

/* The server ends with `owner`. */
status server_open(arena *owner, const server_settings *settings, server **out, error *err);

/* Always gives a reply, which is valid until `scope` ends. */
void server_handle(server *catalog, arena *scope, const server_request *request,
                   server_reply *reply);

/* The largest body worth receiving, going by the headers. */
size_t server_body_limit(server *catalog, const server_request *request);

/* An error in the protocol's form. */
void server_error_reply(arena *scope, int code, const char *type, const char *message,
                        server_reply *reply);

/* Deletes the files of commits that never finished, and forgets old idempotency keys. Call it every
 * few seconds. With `after_restart` it does not wait for `sweep_after_ms`, which is as safe, but
 * makes commits that other servers have under way start again. */
status server_sweep(server *catalog, bool after_restart, error *err);

#endif
