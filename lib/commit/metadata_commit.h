/* A commit that only changes a table's metadata: creating it, expiring snapshots, setting a
 * property, moving a ref.
 *
 * An operation is a table of functions, which build the request and recognise its effect; expire.c
 * is an example. The rest is done here, through the same machine as every other commit. No file is
 * written, so nothing goes into the journal.
 *
 * A request that got no answer and whose requirements no longer hold is built again, though another
 * writer may have undone it meanwhile. An operation for which that is wrong sets `once`. */
#ifndef ICEFENCE_COMMIT_METADATA_COMMIT_H
#define ICEFENCE_COMMIT_METADATA_COMMIT_H

#include "commit/protocol.h"
#include "commit/request.h"

typedef struct {
    const char *name;
    /* Adds the requirements and updates, for each attempt anew; the table's uuid is required
     * already. No update means nothing to do. `table` is NULL if it is to be created, and otherwise
     * lasts as long as the commit's scope if `needs_history` held for it. */
    status (*build)(void *context, const resolved_table *table, commit_request *request,
                    error *err);
    /* Whether `table` shows the change. */
    bool (*is_applied)(void *context, const table_metadata *table);
    /* Doing it twice could do harm. It is not built again after a send that got no answer, and its
     * outcome is then unknown. */
    bool once;

    /* The rest may be NULL. */

    /* Only for an operation that reads snapshots: whether `build` needs all of them, rather than
     * those of the refs. `is_applied` always gets all. */
    bool (*needs_history)(void *context, const table_metadata *table);
    /* After a 400: whether `build` has another way to say the same, which it will now use. */
    bool (*rephrase)(void *context);
} metadata_operation;

typedef struct {
    const metadata_operation *operation;
    void *context;
    const resolved_table *table; /* for the first attempt; NULL if it is to be created */
    /* Set `client`, `catalog`, `table`, `due` and the machine's policy. */
    commit_run run;

    /* The result: a state of the table that shows the change; NULL if there was nothing to do. */
    const table_metadata *after;
} metadata_commit;

/* If the outcome is unknown, the machine's state says so and the error is the last cause. After any
 * other failure the table is unchanged. The result lasts as long as `scope`. */
status metadata_commit_run(arena *scope, metadata_commit *commit, error *err);

#endif
