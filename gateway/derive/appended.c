#include "gateway/derive/appended.h"

#include "base/parallel.h"
#include "plan/changes_range.h"

typedef VECTOR(manifest_file) manifest_rows;

typedef struct {
    const storage *store;
    changes_range range;
    manifest_rows *written; /* one per item of the range */
} range_reader;

static status load_written(void *context, size_t position, arena *scope, error *err) {
    const range_reader *reader = context;
    const range_item *item = &reader->range.items[position];
    if (!item->may_add_rows)
        return OK;
    SCRATCH(work);
    manifest_list all;
    TRY(manifest_list_load(&work, &(manifest_source){.store = reader->store}, item->of, &all, err));
    for (const manifest_file *row = all.files; row != all.files + all.count; row++) {
        if (row->added_snapshot_id != item->of->id || row->content != MANIFEST_DATA ||
            row->added_files == 0)
            continue;
        manifest_file *copy = VECTOR_PUSH(scope, &reader->written[position]);
        TRY_ALLOC(copy, err);
        *copy = *row;
        copy->sequence_number = item->of->sequence_number; /* what the reader labels rows with */
        copy->partitions = NULL;
        copy->partition_count = 0;
        copy->key_metadata.data = NULL; /* only its size is looked at */
        TRY_ALLOC(copy->path = text_copy(scope, row->path), err);
    }
    return OK;
}

status appended_manifests(arena *scope, const storage *store, const table_metadata *table,
                          const snapshot *last, int64_t after, manifest_list *out, error *err) {
    range_reader reader = {.store = store};
    /* Whoever made the pin has decided whether overwrites and deletes may be passed over. */
    changes_request request = {.after = after, .skip_deletes = true};
    TRY(changes_range_of(scope, table, last, &request, &reader.range, err));
    size_t count = reader.range.count;
    TRY_ALLOC(reader.written = NEW_ARRAY(scope, manifest_rows, count), err);
    TRY(parallel_for(scope, count, PARALLEL_MOST_THREADS, load_written, &reader, err));
    manifest_rows rows = {0};
    for (size_t i = 0; i < count; i++) {
        for (size_t k = 0; k < reader.written[i].count; k++) {
            manifest_file *slot = VECTOR_PUSH(scope, &rows);
            TRY_ALLOC(slot, err);
            *slot = reader.written[i].items[k];
        }
    }
    *out = (manifest_list){rows.items, rows.count};
    return OK;
}
