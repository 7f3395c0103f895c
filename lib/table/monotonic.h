/* Passes a reply through the host's mark. */
#ifndef ICEFENCE_TABLE_MONOTONIC_H
#define ICEFENCE_TABLE_MONOTONIC_H

#include "table/load.h"
#include "table/mark_file.h"
#include "table/resolve.h"

typedef struct {
    mark_file file;
    const mark *before; /* as read before the request was sent */
    bool locked;        /* the lock has been held since before that */
    bool must_repeat;   /* set when the reply cannot be ordered against a concurrent one */
} fence;

/* Reads the mark; call it before sending the request. With `locked`, it first takes the lock, until
 * `scope` ends, so that the pass cannot ask for a repeat. */
status fence_open(arena *scope, const mark_file *file, bool locked, deadline due, fence *out,
                  error *err);

/* Refuses a state that is older than the mark, or a fork, with ERR_FENCED. */
status fence_check(const fence *gate, const table_state *state, error *err);

/* Verifies storage unless this host already has, sets `table->verified`, and moves the mark. */
status fence_pass(fence *gate, const table_state *state, resolved_table *table, error *err);

#endif
