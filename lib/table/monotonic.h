/* Keeps a host from going back in a table's history, as it would if a catalog were restored from a
 * backup or a replica lagged. A lookup calls monotonic_begin before its request, monotonic_check on
 * the reply, and monotonic_accept before it uses the reply. */
#ifndef ICEFENCE_TABLE_MONOTONIC_H
#define ICEFENCE_TABLE_MONOTONIC_H

#include "table/load.h"
#include "table/mark_file.h"
#include "table/resolve.h"

typedef struct {
    mark_file file;
    const mark *before; /* as read before the request was sent */
    bool must_repeat;   /* set when the reply cannot be ordered against a concurrent one */
} monotonic_guard;

/* Reads the mark; call it before sending the request. */
status monotonic_begin(arena *scope, const mark_file *file, monotonic_guard *out, error *err);

/* Refuses a state that is older than the mark, or a fork, with ERR_FENCED. */
status monotonic_check(const monotonic_guard *guard, const table_state *state, error *err);

/* Verifies storage unless this host already has, sets `table->verified`, and moves the mark. */
status monotonic_accept(monotonic_guard *guard, const table_state *state, resolved_table *table,
                        error *err);

#endif
