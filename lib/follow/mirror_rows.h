/* Changes a mirror's copy from one snapshot's rows to another's. Nobody reads the copy meanwhile.
 */
#ifndef ICEFENCE_FOLLOW_MIRROR_ROWS_H
#define ICEFENCE_FOLLOW_MIRROR_ROWS_H

#include "follow/mirror_table.h"
#include "follow/rounds.h"
#include "plan/snapshot_diff.h"

/* One attempt at a step of a mirror job. */
typedef struct {
    arena *scope;
    const ledger *book;
    attempt_id id;
    const mirror_layout *layout;
    resolved_table *table; /* the layout's */
    const sql_table *copy;
    snapshot_diff diff; /* from what the copy holds to the table's snapshot */
} mirror_attempt;

/* Sets `diff`. `before` is NULL for an empty copy. */
status mirror_compare(mirror_attempt *in, const snapshot *before, error *err);

/* Deletes the rows that went, and inserts those that came. */
status mirror_apply(mirror_attempt *in, error *err);

#endif
