/* The proofs behind W4 (Unknown is a state).
 *
 * It landed if the table holds our snapshot, a child of it, or a value that only we write.
 * It has not landed if our sequence number is unused or is another snapshot's, if a property
 * that we set is as it was, or if the list of recent commits lacks it. Anything else is a gap in
 * the history.
 * It can no longer land once the branch has left the asserted head and the number is used up; the
 * first alone is not enough, since a rollback can bring that head back. */
#include "commit/evidence.h"

#include "commit/recent_commits.h"
#include "table/manifest_io.h"

static bool witness_is(const table_metadata *table, const commit_attempt *attempt,
                       const char *value) {
    return attempt->witness_key &&
           text_equal(pairs_text(&table->properties, attempt->witness_key, ""), value);
}

commit_event evidence_in_metadata(const table_metadata *table, const commit_attempt *attempt) {
    if (!text_equal(table->uuid, attempt->table_uuid))
        return EVENT_SAW_GAP; /* ours may live on under another name */
    recent_standing recent = recent_commits_find(table, attempt);
    bool never_landed =
        recent == RECENT_MISSING || witness_is(table, attempt, attempt->witness_before);
    for (size_t i = 0; i < table->snapshot_count; i++) {
        const snapshot *each = &table->snapshots[i];
        if (each->id == attempt->snapshot_id || each->parent_id == attempt->snapshot_id)
            return EVENT_SAW_LANDED;
        never_landed |= each->sequence_number == attempt->sequence_number;
    }
    if (recent == RECENT_LISTED || witness_is(table, attempt, attempt->witness_after))
        return EVENT_SAW_LANDED;
    if (table->last_sequence_number < attempt->sequence_number)
        return EVENT_SAW_OPEN;
    if (!never_landed)
        return EVENT_SAW_GAP;
    const snapshot_ref *branch = metadata_ref(table, attempt->branch);
    bool moved = (branch ? branch->snapshot_id : ABSENT) != attempt->asserted_id;
    return moved ? EVENT_SAW_LOST : EVENT_SAW_OUTNUMBERED;
}

bool evidence_number_may_be_shared(const table_metadata *table, const commit_attempt *attempt) {
    for (size_t i = 0; i < table->snapshot_count; i++) {
        const snapshot *each = &table->snapshots[i];
        if (each->sequence_number == attempt->sequence_number && each->id != attempt->snapshot_id &&
            (each->parent_id == ABSENT || each->parent_id != attempt->parent_id))
            return true;
    }
    return false;
}

static status manifest_has_ours(const manifest_source *source, const manifest_file *row,
                                const commit_attempt *attempt, bool *found, error *err) {
    *found = row->added_snapshot_id == attempt->snapshot_id;
    if (*found || row->existing_files == 0 || row->sequence_number <= attempt->sequence_number ||
        row->min_sequence_number > attempt->sequence_number)
        return OK;
    SCRATCH(scope);
    manifest merged;
    TRY(manifest_load(&scope, source, row, MANIFEST_NO_STATS, &merged, err));
    for (size_t i = 0; i < merged.count; i++)
        *found |= merged.entries[i].snapshot_id == attempt->snapshot_id;
    return OK;
}

status evidence_in_table(client *from, const resolved_table *table, const commit_attempt *attempt,
                         commit_event *seen, error *err) {
    *seen = evidence_in_metadata(table->metadata, attempt);
    bool doubtful =
        *seen == EVENT_SAW_GAP ||
        (*seen == EVENT_SAW_LOST && evidence_number_may_be_shared(table->metadata, attempt));
    if (!doubtful || !table->snapshot)
        return OK;
    SCRATCH(scope);
    storage store = table->store;
    store.due = deadline_in(client_timeout_ms(from, table->catalog));
    manifest_source source = {&store, from->manifests, table->metadata->uuid, NULL};
    manifest_list list;
    TRY(manifest_list_load(&scope, &source, table->snapshot, &list, err));
    bool found = false;
    for (size_t i = 0; i < list.count && !found; i++)
        TRY(manifest_has_ours(&source, &list.files[i], attempt, &found, err));
    if (found)
        *seen = EVENT_SAW_LANDED;
    return OK;
}
