#include "commit/merge.h"
#include "support.h"
#include "tables.h"

typedef struct {
    storage store;
    table_reply reply;
    resolved_table table;
    commit_base base;
    int64_t commits;
    int64_t next_row_id;
    int64_t rewritten; /* entries */
} history;

static void begin(history *log, int min_count) {
    const table_metadata *metadata = metadata_with(
        "'last-sequence-number':0,'properties':{'commit.manifest.min-count-to-merge':'%d'}",
        min_count);
    *log = (history){.table.reply = &log->reply};
    ASSERT_OK(location_parse_list(&test_scope, test_folder(), &log->store.allowed, &test_error));
    log->reply.table_folder = log->store.allowed.items[0];
    log->base = (commit_base){.table = &log->table,
                              .metadata = metadata,
                              .folders.metadata = log->reply.table_folder,
                              .source.store = &log->store};
}

/* Commits one file of ten rows, as a delete manifest if `deletes` is set. */
static void append_one(history *log, bool deletes) {
    data_file file = data_file_make();
    file.path = text_format(&test_scope, "/t/%d", (int)log->commits++);
    file.content = deletes ? CONTENT_POSITION_DELETES : CONTENT_DATA;
    file.format = "PARQUET";
    file.record_count = file.size = 10;
    manifest_entry entry = manifest_entry_added(&file);
    manifest_rows rows = {0};
    new_files files = {0};
    const table_metadata *table = log->base.metadata;
    ASSERT_OK(base_new_manifest(&test_scope, &log->base, table->current_schema, table->default_spec,
                                &entry, 1, &files, &rows, &test_error));
    ASSERT_OK(merge_carry_over(&test_scope, &log->base, &log->base.manifests, false, &rows, &files,
                               &test_error));
    for (size_t i = 0; i < files.count; i++) {
        ASSERT_OK(storage_create(&log->store, &files.items[i].where, files.items[i].contents,
                                 &test_error));
        log->rewritten += rows.items[i].existing_files;
    }
    manifest_list_header header = {3, 100 + log->commits, ABSENT, log->commits, log->next_row_id};
    slice list;
    int64_t added_rows = 0;
    ASSERT_OK(manifest_list_write(&test_scope, &header, &(manifest_list){rows.items, rows.count},
                                  &list, &added_rows, &test_error));
    ASSERT_OK(manifest_list_parse(&test_scope, list, &log->base.manifests, &test_error));
    log->next_row_id += added_rows;
}

Test(merge, delete_manifests_and_row_ids_survive) {
    history log;
    begin(&log, 3);
    append_one(&log, false);
    append_one(&log, true);
    manifest_file deletes = log.base.manifests.files[0];
    for (int i = 0; i < 10; i++)
        append_one(&log, false);

    const manifest_list *list = &log.base.manifests;
    cr_assert_eq(list->count, 3);
    const manifest_file *last = &list->files[2];
    cr_assert_str_eq(last->path, deletes.path);
    cr_assert(last->content == MANIFEST_DELETES && last->sequence_number == 2);
    manifest merged;
    ASSERT_OK(manifest_load(&test_scope, &log.base.source, &list->files[1], MANIFEST_WHOLE, &merged,
                            &test_error));
    cr_assert_eq(merged.count, 10);
    bool found = false;
    for (size_t i = 0; i < merged.count; i++) {
        const manifest_entry *entry = &merged.entries[i];
        found |= text_equal(entry->file.path, "/t/0") && entry->file.first_row_id == 0 &&
                 entry->sequence_number == 1 && entry->snapshot_id == 101;
    }
    cr_assert(found);
}

Test(merge, an_entry_is_rewritten_only_a_few_times) {
    history log;
    begin(&log, 12);
    for (int i = 0; i < 300; i++) {
        append_one(&log, false);
        cr_assert_lt(log.base.manifests.count, 12);
    }
    cr_assert_lt(log.rewritten, 300 * 5); /* merging everything each time would make it 15 */
}
