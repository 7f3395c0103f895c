/* Loads the table with all its snapshots, and sorts them from the oldest. Row counts come from the
 * summaries alone, so no manifest is read, and a count that they do not prove is ABSENT. */
#include "table/history.h"

#include <stdlib.h>

/* Writers leave out a count that is zero. So a missing one means 0 if the summary has totals, and
 * is otherwise unknown. */
static int64_t summary_count(const pairs *summary, const char *key) {
    bool implied = !pairs_get(summary, key) && pairs_get(summary, "total-records");
    int64_t count = implied ? 0 : pairs_int(summary, key, ABSENT);
    return count < 0 ? ABSENT : count;
}

/* A position delete removes one row. One that is written again, as each new deletion vector repeats
 * the last, counts as both added and removed. An equality delete may match any number of rows. */
static int64_t deleted_rows(const pairs *summary) {
    int64_t in_files = summary_count(summary, "deleted-records");
    if (text_equal(pairs_get(summary, "operation"), "replace"))
        return in_files;
    int64_t added = pairs_int(summary, "added-position-deletes", 0);
    int64_t removed = pairs_int(summary, "removed-position-deletes", 0);
    int64_t rows = 0;
    if (in_files == ABSENT || pairs_int(summary, "added-equality-deletes", 0) != 0 ||
        __builtin_add_overflow(in_files, added, &rows) ||
        __builtin_sub_overflow(rows, removed, &rows))
        return ABSENT;
    return rows < 0 ? ABSENT : rows;
}

static status describe(arena *scope, const snapshot *of, history_entry *out, error *err) {
    SCRATCH(work);
    pairs summary;
    TRY(snapshot_summary(&work, of, &summary, err));
    *out = (history_entry){.snapshot = of,
                           .operation = text_copy(scope, pairs_text(&summary, "operation", "")),
                           .added_records = summary_count(&summary, "added-records"),
                           .deleted_records = deleted_rows(&summary),
                           .total_records = summary_exact_records(&summary)};
    TRY_ALLOC(out->operation, err);
    return OK;
}

/* Format v1 has no sequence numbers; the file's order settles what the clock does not. */
static int compare_age(const void *left, const void *right) {
    const snapshot *a = ((const history_entry *)left)->snapshot;
    const snapshot *b = ((const history_entry *)right)->snapshot;
    if (a->sequence_number != b->sequence_number)
        return a->sequence_number < b->sequence_number ? -1 : 1;
    if (a->timestamp_ms != b->timestamp_ms)
        return a->timestamp_ms < b->timestamp_ms ? -1 : 1;
    return (a > b) - (a < b);
}

static status list(arena *scope, const resolved_table *table, table_history *out, error *err) {
    const table_metadata *metadata = table->metadata;
    history_entry *entries = NEW_ARRAY(scope, history_entry, metadata->snapshot_count + 1);
    TRY_ALLOC(entries, err);
    for (size_t i = 0; i < metadata->snapshot_count; i++)
        TRY(describe(scope, &metadata->snapshots[i], &entries[i], err));
    for (size_t i = 0; i < metadata->ref_count; i++) {
        const snapshot_ref *ref = &metadata->refs[i];
        const snapshot *held = metadata_snapshot(metadata, ref->snapshot_id);
        if (held)
            TRY_ALLOC(text_list_add(scope, &entries[held - metadata->snapshots].refs, ref->name),
                      err);
    }
    for (const snapshot *at = table->snapshot; at && !entries[at - metadata->snapshots].is_ancestor;
         at = metadata_snapshot(metadata, at->parent_id))
        entries[at - metadata->snapshots].is_ancestor = true;
    qsort(entries, metadata->snapshot_count, sizeof *entries, compare_age);
    *out = (table_history){entries, metadata->snapshot_count};
    return OK;
}

status table_history_of(arena *scope, client *from, slice reference, const resolve_options *options,
                        table_history *out, error *err) {
    resolve_options all = *options;
    all.all_snapshots = true;
    resolved_table table;
    TRY(resolve_text(scope, from, reference, &all, &table, err));
    TRY_IN(list(scope, &table, out, err), err, "%s", table.name);
    return OK;
}
