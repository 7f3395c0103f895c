/* Polls the many tables of one job side by side, so that a slow or failing table holds up no other.
 * The job's own thread lists them, and calls table_polls_pass with that listing at each poll. */
#ifndef ICEFENCE_FOLLOW_TABLE_POLLS_H
#define ICEFENCE_FOLLOW_TABLE_POLLS_H

#include "base/map.h"
#include "follow/follow.h"

/* Polls one table, on a thread of its own. `listed` is NULL if an earlier poll of this table may
 * have outdated it. A poll that may do that sets `*touched`. */
typedef status (*table_poll)(follow_job *job, const char *name, const void *listed, bool *touched,
                             error *err);

typedef struct {
    int64_t began_us; /* on the monotonic clock, before anything was listed */
    map names;
    const void *listed;
    table_poll poll;
} table_listing;

/* Takes over `memory`, in which the listing's contents live. Under follow_forever it spreads the
 * polls over the catalog's round (pace.h), and does not wait for the last; otherwise it does. It
 * fails if any table's latest poll did. */
status table_polls_pass(follow_job *job, arena *memory, const table_listing *listing, error *err);

/* Waits for the job's polls that are under way, if any, and frees what they kept. */
void table_polls_end(follow_job *job);

#endif
