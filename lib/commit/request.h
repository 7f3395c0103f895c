/* Builds the body of a request to the catalog's commit route: a list of requirements, which the
 * catalog checks, and a list of updates, which it applies only if all of those hold. */
#ifndef ICEFENCE_COMMIT_REQUEST_H
#define ICEFENCE_COMMIT_REQUEST_H

#include "iceberg/metadata.h"
#include "rest/table_ref.h"

/* A failed allocation is remembered, and reported by request_finish. */
typedef struct {
    arena *scope;
    json *requirements;
    json *updates;
    json *last; /* the requirement or update that was begun last */
    bool failed;
} commit_request;

commit_request request_make(arena *scope);

/* Begin a requirement or an update. */
void request_require(commit_request *request, const char *type);
void request_update(commit_request *request, const char *action);

/* Give it a member. */
void request_set(commit_request *request, const char *key, json *value);
void request_set_text(commit_request *request, const char *key, const char *text);
void request_set_int(commit_request *request, const char *key, int64_t number);

/* Require that the table is this one, and that a ref is at a snapshot or, if ABSENT, missing. */
void request_require_table(commit_request *request, const table_metadata *table);
void request_require_ref(commit_request *request, const char *name, int64_t snapshot_id);

/* Adds the update that creates or replaces a whole ref, its retention included. */
void request_set_ref(commit_request *request, const snapshot_ref *ref);

/* `branch` at another snapshot, with its retention; or if it is NULL, a new one called `name`. */
snapshot_ref branch_moved(const snapshot_ref *branch, const char *name, int64_t snapshot_id);

/* These add no update for an empty list. */
void request_set_properties(commit_request *request, const pairs *properties);
void request_remove_properties(commit_request *request, const text_list *keys);

/* Whether a ref that the request requires is elsewhere in `table`. */
bool request_is_outdated(const commit_request *request, const table_metadata *table);

status request_finish(const commit_request *request, const table_id *table, const char **body,
                      error *err);

/* A JSON array of strings; NULL when memory runs out. */
json *request_text_array(arena *scope, const char *const *items, size_t count);

/* Writes any body as text. A NULL node is taken for a failed allocation. */
status request_text(arena *scope, const json *node, const char **body, error *err);

#endif
