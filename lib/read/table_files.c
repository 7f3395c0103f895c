#include "read/table_files.h"

#include "format/prune.h"

#include <inttypes.h>

typedef VECTOR(manifest_file) manifest_rows;

manifest_source manifest_source_of(const client *from, const resolved_table *table) {
    return (manifest_source){&table->store, from->manifests, table->metadata->uuid};
}

static status keep_row(arena *scope, manifest_rows *rows, const manifest_file *row, error *err) {
    manifest_file *slot = VECTOR_PUSH(scope, rows);
    TRY_ALLOC(slot, err);
    *slot = *row;
    return OK;
}

static status keep_file(arena *scope, const storage *store, table_file file, table_files *out,
                        error *err) {
    if (file.file->record_count == 0)
        return OK;
    table_file *slot = VECTOR_PUSH(scope, out);
    TRY_ALLOC(slot, err);
    *slot = file;
    return storage_locate(scope, store, file.file->path, &slot->where, err);
}

status live_files_load(arena *scope, const manifest_source *source, const table_metadata *table,
                       const snapshot *of, const filter *where, live_files *out, error *err) {
    manifest_list all;
    manifest_rows rows = {0};
    TRY(manifest_list_load(scope, source, of, &all, err));
    for (const manifest_file *row = all.files; row != all.files + all.count; row++)
        if ((row->added_files != 0 || row->existing_files != 0) &&
            manifest_may_match(where, metadata_spec(table, row->spec_id), row))
            TRY(keep_row(scope, &rows, row, err));
    const manifest *loaded = NULL;
    TRY(manifests_load(scope, source, &(manifest_list){rows.items, rows.count},
                       where ? MANIFEST_WHOLE : MANIFEST_NO_STATS, &loaded, err));

    *out = (live_files){.manifests_read = rows.count, .manifests_total = all.count};
    int64_t oldest_data = INT64_MAX, newest_delete = INT64_MIN;
    for (size_t i = 0; i < rows.count; i++) {
        const partition_spec *spec = metadata_spec(table, rows.items[i].spec_id);
        for (size_t k = 0; k < loaded[i].count; k++) {
            const manifest_entry *entry = &loaded[i].entries[k];
            if (entry->status == ENTRY_DELETED || !file_may_match(where, spec, &entry->file))
                continue;
            int64_t sequence = entry->sequence_number;
            if (entry->file.content != CONTENT_DATA) {
                sequence = sequence == ABSENT ? INT64_MAX - 1 : sequence;
                newest_delete = sequence > newest_delete ? sequence : newest_delete;
                continue;
            }
            oldest_data = sequence < oldest_data ? sequence : oldest_data;
            table_file file = {.file = &entry->file, .spec = spec, .label = of};
            TRY(keep_file(scope, source->store, file, &out->files, err));
        }
    }
    out->deletes_apply = newest_delete >= oldest_data;
    return OK;
}

/* Manifests that are labelled with the wrong snapshot would otherwise make a cursor skip rows. */
static status check_none_missed(const snapshot *of, const table_files *all, size_t first,
                                error *err) {
    SCRATCH(work);
    pairs summary;
    TRY(snapshot_summary(&work, of, &summary, err));
    int64_t missing = pairs_int(&summary, "added-records", 0);
    for (size_t i = first; i < all->count && missing > 0; i++)
        missing -= all->items[i].file->record_count > 0 ? all->items[i].file->record_count : 0;
    if (missing > 0)
        return FAIL(err, ERR_MALFORMED,
                    "snapshot %" PRId64 " says that it added %" PRId64
                    " more rows than its manifests show; rebuild from cursor 0",
                    of->id, missing);
    return OK;
}

status added_files_load(arena *scope, const manifest_source *source, const table_metadata *table,
                        const snapshot *of, table_files *out, error *err) {
    /* A backlog has as many lists as snapshots, each read once: keep neither them nor their rows.
     */
    SCRATCH(work);
    manifest_list all;
    manifest_rows rows = {0};
    TRY(manifest_list_load(&work, &(manifest_source){.store = source->store}, of, &all, err));
    for (const manifest_file *row = all.files; row != all.files + all.count; row++)
        if (row->added_snapshot_id == of->id && row->content == MANIFEST_DATA &&
            row->added_files != 0)
            TRY(keep_row(&work, &rows, row, err));
    const manifest *loaded = NULL;
    TRY(manifests_load(scope, source, &(manifest_list){rows.items, rows.count}, MANIFEST_NO_STATS,
                       &loaded, err));
    size_t first = out->count;
    for (size_t i = 0; i < rows.count; i++) {
        const partition_spec *spec = metadata_spec(table, rows.items[i].spec_id);
        for (size_t k = 0; k < loaded[i].count; k++) {
            const manifest_entry *entry = &loaded[i].entries[k];
            table_file file = {.file = &entry->file, .spec = spec, .label = of};
            if (entry->status == ENTRY_ADDED && entry->snapshot_id == of->id)
                TRY(keep_file(scope, source->store, file, out, err));
        }
    }
    return check_none_missed(of, out, first, err);
}
