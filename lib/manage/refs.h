/* Creates, moves and drops branches and tags, and rolls a branch back. None of these touches a
 * snapshot or a file, so each can be undone until expiry removes what no ref holds. */
#ifndef ICEFENCE_MANAGE_REFS_H
#define ICEFENCE_MANAGE_REFS_H

#include "manage/change.h"

typedef enum {
    REF_NEW_BRANCH,
    REF_NEW_TAG,
    REF_UPDATE, /* its snapshot, its retention or both */
    REF_DROP,
    REF_ROLL_BACK, /* a branch, to one of its ancestors */
} ref_action;

typedef struct {
    ref_action action;
    const char *to; /* what may follow a table's @; NULL for main's head, or in an update to stay */
    int64_t if_head; /* where the ref must be now, or ABSENT */
    /* 0 leaves a setting as it is, and ABSENT removes it. */
    int64_t max_ref_age_ms;
    int64_t max_snapshot_age_ms;
    int64_t min_snapshots_to_keep;
    bool dry_run;
} ref_request;

/* Where the ref was, and is. Each is ABSENT if it did not exist then. */
typedef struct {
    int64_t before_id;
    int64_t after_id;
} ref_move;

/* The ref is `table`'s @ part; a rollback takes main without one. */
status manage_ref(arena *scope, client *from, const table_ref *table, const ref_request *request,
                  ref_move *out, change_report *report, error *err);

/* ERR_FENCED unless `expected` is ABSENT or the ref's snapshot. */
status ref_require_head(const snapshot_ref *ref, int64_t expected, error *err);

#endif
