/* Part of E2 (Exported once). A job that starts a new branch goes on from main's position, so that
 * must cover the published rows. And two branches that went on from one position hold the same
 * rows, so only one of them may reach main. */
#include "manage/export_positions.h"

#include "commit/ancestry.h"

/* Main's newest position must be in an ancestor of the branch, or have been replayed from one. */
static status require_continued(const table_metadata *table, const snapshot *head, const char *key,
                                error *err) {
    for (const snapshot *each = metadata_snapshot(table, table->current_snapshot_id); each;
         each = snapshot_parent(table, each)) {
        SCRATCH(work);
        pairs summary;
        TRY(snapshot_summary(&work, each, &summary, err));
        if (!pairs_get(&summary, key))
            continue;
        int64_t source_id = pairs_int(&summary, "source-snapshot-id", ABSENT);
        ancestry source = ANCESTRY_LEFT;
        if (source_id != ABSENT)
            TRY(ancestry_of(table, head, source_id, ABSENT, &source, err));
        if (source == ANCESTRY_HELD || snapshot_descends(table, head, each))
            return OK;
        return FAIL(err, ERR_FENCED,
                    "the export '%.200s' has reached main since the branch left it, so publishing "
                    "would repeat rows; drop the branch, and let the job start a new one",
                    key + strlen(EXPORT_POSITION_PREFIX));
    }
    return OK;
}

status export_positions_carry(arena *scope, const table_metadata *table, const snapshot *head,
                              const snapshot_chain *chain, pairs *summary, error *err) {
    for (size_t i = 0; i < chain->count; i++) {
        SCRATCH(work);
        pairs source;
        TRY(snapshot_summary(&work, chain->items[i], &source, err));
        for (size_t k = 0; k < source.count; k++) {
            const pair *each = &source.items[k];
            if (!text_starts_with(each->key, EXPORT_POSITION_PREFIX) ||
                pairs_get(summary, each->key))
                continue;
            TRY(require_continued(table, head, each->key, err));
            TRY_ALLOC(pairs_add(scope, summary, text_copy(scope, each->key),
                                text_copy(scope, each->value)),
                      err);
        }
    }
    return OK;
}
