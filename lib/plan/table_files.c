/* Loads the manifest list, and then only the manifests that can matter: those that may match the
 * filter, or those that the snapshot itself added. Files without rows are left out. */
#include "plan/table_files.h"

#include "clickhouse/faults.h"
#include "plan/prune.h"

#include <inttypes.h>

typedef VECTOR(manifest_file) manifest_rows;

manifest_source manifest_source_of(const client *from, const resolved_table *table) {
    return (manifest_source){&table->store, from->manifests, table->metadata->uuid, NULL};
}

bool table_files_add(arena *scope, table_files *files, const table_file *file) {
    table_file *slot = VECTOR_PUSH(scope, files);
    if (slot)
        *slot = *file;
    return slot != NULL;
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

static table_file file_of(const table_metadata *table, const snapshot *label, const manifest *in,
                          size_t index) {
    return (table_file){.entry = &in->entries[index],
                        .file = &in->entries[index].file,
                        .manifest_schema_id = in->schema_id,
                        .spec = metadata_spec(table, in->spec_id),
                        .label = label};
}

manifest_detail detail_for_list(const data_type *columns) {
    data_file unmeasured = data_file_make();
    for (size_t i = 0; i < columns->field_count; i++)
        if (nans_may_be_skipped(&columns->fields[i], &unmeasured))
            return MANIFEST_WHOLE;
    return MANIFEST_NO_STATS;
}

static status keep_live(arena *scope, const manifest_source *source, const table_metadata *table,
                        const snapshot *of, const filter *where, const manifest_rows *rows,
                        manifest_detail detail, live_files *out, error *err) {
    const manifest *loaded = NULL;
    TRY(manifests_load(scope, source, &(manifest_list){rows->items, rows->count}, detail, &loaded,
                       err));
    for (size_t i = 0; i < rows->count; i++)
        for (size_t k = 0; k < loaded[i].count; k++) {
            table_file file = file_of(table, of, &loaded[i], k);
            bool is_data = file.file->content == CONTENT_DATA;
            if (file.entry->status != ENTRY_DELETED && file_may_match(where, file.spec, file.file))
                TRY(keep_file(scope, source->store, file, is_data ? &out->files : &out->deletes,
                              err));
        }
    out->manifests_read += rows->count;
    return OK;
}

static bool deletes_may_apply(const live_files *live) {
    int64_t oldest = INT64_MAX;
    for (size_t i = 0; i < live->files.count; i++)
        if (live->files.items[i].entry->sequence_number < oldest)
            oldest = live->files.items[i].entry->sequence_number;
    for (size_t i = 0; live->files.count > 0 && i < live->deletes.count; i++) {
        int64_t sequence = live->deletes.items[i].entry->sequence_number;
        if (sequence == ABSENT || sequence >= oldest)
            return true;
    }
    return false;
}

status live_files_load(arena *scope, const manifest_source *source, const table_metadata *table,
                       const snapshot *of, const filter *where, manifest_detail detail,
                       live_files *out, error *err) {
    manifest_list all;
    manifest_rows data = {0}, deletes = {0};
    TRY(manifest_list_load(scope, source, of, &all, err));
    for (const manifest_file *row = all.files; row != all.files + all.count; row++)
        if ((row->added_files != 0 || row->existing_files != 0) &&
            manifest_may_match(where, metadata_spec(table, row->spec_id), row))
            TRY(keep_row(scope, row->content == MANIFEST_DATA ? &data : &deletes, row, err));
    *out = (live_files){.manifests_total = all.count};
    TRY(keep_live(scope, source, table, of, where, &data, where ? MANIFEST_WHOLE : detail, out,
                  err));
    TRY(keep_live(scope, source, table, of, where, &deletes, MANIFEST_WHOLE, out, err));
    out->all_deletes = out->deletes;
    if (!deletes_may_apply(out))
        out->deletes.count = 0;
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
        for (size_t k = 0; k < loaded[i].count; k++) {
            table_file file = file_of(table, of, &loaded[i], k);
            if (file.entry->status == ENTRY_ADDED && file.entry->snapshot_id == of->id)
                TRY(keep_file(scope, source->store, file, out, err));
        }
    }
    return check_none_missed(of, out, first, err);
}
