/* Decides which snapshots and refs have expired, from a table's metadata alone. The result is a
 * plan, which expire.c commits. There is no I/O here. */
#ifndef ICEFENCE_UPKEEP_EXPIRE_POLICY_H
#define ICEFENCE_UPKEEP_EXPIRE_POLICY_H

#include "commit/journal.h"

typedef struct {
    /* These stand in for the table's history.expire.* properties, unless ABSENT. A branch's own
     * settings still come first. */
    int64_t max_snapshot_age_ms;
    int64_t min_snapshots_to_keep;
} retention;

typedef struct {
    const table_metadata *table;
    bool *drop_snapshot; /* by position in the table */
    bool *drop_ref;
    size_t snapshots_dropped;
    size_t refs_dropped;
    size_t kept_for_batch_ids; /* expired but for a free-form batch id within its window */
    size_t kept_for_unsettled; /* expired but for the proof that they give of a commit's outcome */
} expiry_plan;

/* `table` has all its snapshots. A retention property that does not parse is ERR_INVALID. */
status expiry_plan_make(arena *scope, const table_metadata *table, const retention *chosen,
                        const journal_entries *unsettled, int64_t now_ms, expiry_plan *out,
                        error *err);

/* Whether the plan still suits `now`, which needs only the snapshots of its refs: the retention
 * settings are the same, and no ref has changed except that kept branches have new snapshots. */
bool expiry_plan_holds(const expiry_plan *plan, const table_metadata *now);

#endif
