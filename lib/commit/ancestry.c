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
bool snapshot_starts_history(const snapshot *oldest, const pairs *summary) {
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

bool snapshot_descends(const table_metadata *table, const snapshot *head,
                       const snapshot *ancestor) {
    return reaches(table, head, ancestor->id, ancestor->sequence_number);
}

status summary_sources(arena *scope, const pairs *summary, snapshot_ids *out, error *err) {
    const char *replayed = pairs_text(summary, REPLAYED_SNAPSHOTS_KEY, "v1");
    text_list words = {0};
    TRY_ALLOC(text_split(scope, replayed, ' ', &words) &&
                  text_list_add(scope, &words, pairs_text(summary, "source-snapshot-id", "")),
              err);
    if (!text_equal(words.items[0], "v1"))
        return FAIL(err, ERR_UNSUPPORTED,
                    "a snapshot's " REPLAYED_SNAPSHOTS_KEY " has an unknown form");
    for (size_t i = 1; i < words.count; i++) {
        int64_t id = 0;
        if (!slice_to_int64(slice_of(words.items[i]), &id))
            continue;
        int64_t *slot = VECTOR_PUSH(scope, out);
        TRY_ALLOC(slot, err);
        *slot = id;
    }
    return OK;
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
        snapshot_ids sources = {0};
        TRY(summary_sources(&scope, &summary, &sources, err));
        for (size_t i = 0; i < sources.count; i++)
            if (sources.items[i] == id)
                *out = ANCESTRY_HELD;
        if (*out == ANCESTRY_HELD)
            break;
        const snapshot *parent = snapshot_parent(table, each);
        if (!parent && !snapshot_starts_history(each, &summary))
            *out = ANCESTRY_UNKNOWN;
        each = parent;
    }
    return OK;
}
