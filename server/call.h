/* One attempt at one request, as the handlers see it.
 *
 * A handler reads the store, prepares its reply, and then makes at most one change, with
 * call_commit. If the store has moved on in between, the handler is run again from the start. */
#ifndef ICEFENCE_SERVER_CALL_H
#define ICEFENCE_SERVER_CALL_H

#include "base/cache.h"
#include "server/metrics.h"
#include "server/names.h"
#include "server/server.h"

#include <pthread.h>

enum {
    COMMIT_LOCKS = 256,
    MOST_REPLY_BYTES = 256 * 1024 * 1024
};

struct server {
    server_settings settings;
    cache *versions;
    const char *token_key;
    /* These only spare commits to one table from writing files in vain; the store decides. */
    pthread_mutex_t commit_locks[COMMIT_LOCKS];
    server_metrics metrics;
};

/* What the log says about one table or view. */
typedef struct {
    const char *name;
    const char *old_location;
    const char *new_location;
} audit_entry;

typedef struct {
    /* From the request; the same in every attempt. */
    server *server;
    const server_request *request;
    const principal *caller; /* NULL on a server without credentials */
    pairs parameters;
    namespace_name space; /* if the route has one */
    object_name object;   /* likewise */
    bool is_view;
    const json *body;
    const char *request_key; /* the row of its idempotency key, or NULL */
    digest_text request_digest;

    arena *scope;
    storage files;
    server_reply reply;
    const char *reply_location; /* the metadata file that the reply shows, if any */
    VECTOR(row_change) changes;
    VECTOR(audit_entry) audit;
    bool committed;
    bool replayed;
    bool raced; /* run the handler again */
    int error_code;
    const char *error_type;
} call;

typedef status handler(call *c, error *err);

/* Fails with this HTTP status and error type. A plain FAIL is a 400 for bad input, a 409 for
 * ERR_CONFLICT, a 403 for ERR_DENIED and otherwise a 5xx. */
#define REFUSE(c, err, code, type, ...)                                                            \
    ((c)->error_code = (code), (c)->error_type = (type), FAIL(err, ERR_INVALID, __VA_ARGS__))

/* Makes a failure of our own store or storage a 5xx, whatever its status was. */
static inline status our_fault(status result, error *err) {
    return result == OK || result == ERR_UNAVAILABLE ? result : (err->code = ERR_IO);
}

status call_get(call *c, row_key key, const char **value, error *err);

/* Notes a change for call_commit. */
status call_change(call *c, row_change change, error *err);

/* Applies the changes along with the idempotency record of the reply. Fails with ERR_CONFLICT,
 * having set `raced`, or with ERR_UNKNOWN. Nothing may fail after it has succeeded. */
status call_commit(call *c, error *err);

status call_audit(call *c, const char *name, const char *old_location, const char *new_location,
                  error *err);

const char *call_header(const call *c, const char *name);

/* Sets a 200 reply. */
status call_reply_json(call *c, const buf *body, error *err);

/* Refuses, with 403, a location from a client unless it is allowed. */
status call_locate(call *c, const char *text, location *out, error *err);

/* Decodes a query string or a form. */
status form_parse(arena *scope, slice text, pairs *out, error *err);
status percent_decode(arena *scope, slice text, const char **decoded, error *err);

/* One page of a listing, as the request's parameters ask. `write_item` renders a row's name. */
status call_reply_listing(call *c, const char *member, const char *folder, const char *prefix,
                          void (*write_item)(json_writer *, const namespace_name *, const char *),
                          error *err);

/* Writes a log line for something other than a request. */
void server_log(const server *catalog, const char *event, const char *message);

/* Writes the log lines of a finished request. `problem` is NULL if it succeeded. */
void call_log(const call *c, const char *event, const char *outcome, const char *problem,
              int64_t duration_us);

#endif
