/* Walks from the head through the parents, and stops once the sequence numbers are below that of
 * the snapshot sought. Only if that finds nothing are the summaries parsed, to tell a cherry-pick,
 * or a history that has expired, from a rollback. */
#include "commit/ancestry.h"

const snapshot *snapshot_parent(const table_metadata *table, const snapshot *child) {
    const snapshot *parent = metadata_snapshot(table, child->parent_id);
    if (!parent || parent->sequence_number < child->sequence_number)
        return parent;
    /* Snapshots from format v1 all have the number 0, and are listed oldest first. */
    return parent->sequence_number == child->sequence_number && parent < child ? parent : NULL;
}

/* Some catalogs clear a parent's id when it expires, so a snapshot without one is the start of its
 * history only if it holds nothing but its own files. */
static bool starts_history(const snapshot *oldest, const pairs *summary) {
    const char *total = pairs_get(summary, "total-data-files");
    return oldest->parent_id == ABSENT && !text_equal(pairs_get(summary, "operation"), "replace") &&
           total && text_equal(total, pairs_text(summary, "added-data-files", "0"));
}

static bool reaches(const table_metadata *table, const snapshot *head, int64_t id,
                    int64_t sequence_number) {
    for (const snapshot *each = head; each && each->sequence_number >= sequence_number;
         each = snapshot_parent(table, each))
        if (each->id == id || each->parent_id == id)
            return true;
    return false;
}

status ancestry_of(const table_metadata *table, const snapshot *head, int64_t id,
                   int64_t sequence_number, ancestry *out, error *err) {
    *out = ANCESTRY_HELD;
    if (reaches(table, head, id, sequence_number))
        return OK; /* the usual answer, for which no summary is parsed */
    *out = ANCESTRY_LEFT;
    for (const snapshot *each = head; each && each->sequence_number > sequence_number;) {
        SCRATCH(scope);
        pairs summary = {0};
        TRY(snapshot_summary(&scope, each, &summary, err));
        if (pairs_int(&summary, "source-snapshot-id", ABSENT) == id) {
            *out = ANCESTRY_HELD;
            break;
        }
        const snapshot *parent = snapshot_parent(table, each);
        if (!parent && !starts_history(each, &summary))
            *out = ANCESTRY_UNKNOWN;
        each = parent;
    }
    return OK;
}
