/* Which snapshots lie between a cursor and the head. No I/O. */
#ifndef ICEFENCE_PLAN_CHANGES_RANGE_H
#define ICEFENCE_PLAN_CHANGES_RANGE_H

#include "plan/changes.h"

typedef struct {
    const snapshot *of;
    bool may_add_rows;
} range_item;

typedef struct {
    range_item *items; /* oldest first; the last is `until`, or the head */
    size_t count;
    size_t beyond; /* snapshots after the last, up to the head */
    int64_t cursor_sequence_number;
} changes_range;

/* For a first load, the range is the one snapshot to load. `head` is NULL on an empty table. Fails
 * with ERR_CONFLICT where only a rebuild helps. */
status changes_range_of(arena *scope, const table_metadata *table, const snapshot *head,
                        const changes_request *request, changes_range *out, error *err);

#endif
