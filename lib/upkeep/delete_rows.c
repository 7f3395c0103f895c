/* Chooses the files of a delete. One whose partition or statistics prove that all its rows match is
 * dropped unread. ClickHouse searches the others that may match, and those with a match are dropped
 * or rewritten. The search ignores delete files: a row that one of them hides is still stored, and
 * an erasure must remove it too. */
#include "upkeep/delete_rows.h"

#include "clickhouse/faults.h"
#include "plan/prune.h"

static status choose(const void *context, const rewrite_options *options, rewrite_choice *choice,
                     error *err) {
    (void)context;
    const table_metadata *table = choice->reading.table.metadata;
    bool trusts_statistics = !statistics_may_be_stale(table);
    table_files searched = {0}, partly = {0};
    for (size_t i = 0; i < choice->live.files.count; i++) {
        const table_file *file = &choice->live.files.items[i];
        bool whole = trusts_statistics && file_must_match(choice->where, file->spec, file->file);
        TRY_ALLOC(table_files_add(choice->scope, whole ? &choice->dropped : &searched, file), err);
    }
    int64_t *matches = NULL;
    TRY(count_stored_matches(choice->scope, &choice->reading, &searched, choice->where,
                             &options->progress, &matches, err));
    for (size_t i = 0; i < searched.count; i++) {
        const table_file *file = &searched.items[i];
        table_files *into = matches[i] == file->file->record_count ? &choice->dropped : &partly;
        TRY_ALLOC(matches[i] == 0 || table_files_add(choice->scope, into, file), err);
    }
    return group_files(choice->scope, table, &partly, choice->target_bytes, &choice->groups, err);
}

status delete_rows(client *from, const table_ref *table, const rewrite_options *options,
                   rewrite_report *report, error *err) {
    return rewrite_table(from, table, &(rewrite_kind){true, choose, NULL}, options, report, err);
}
