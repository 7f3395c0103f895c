/* Sorts the files by sequence number, and gives each to its partition's open group until that is
 * full. */
#include "upkeep/rewrite_groups.h"

#include <stdlib.h>

enum {
    DEFAULT_TARGET_BYTES = 512 * 1024 * 1024
};

typedef struct {
    size_t place; /* in the list of groups */
    int64_t room;
} open_group;

int64_t target_file_bytes(const table_metadata *table) {
    int64_t stated = pairs_int(&table->properties, "write.target-file-size-bytes", 0);
    return stated > 0 ? stated : DEFAULT_TARGET_BYTES;
}

static int by_age(const void *left, const void *right) {
    const table_file *a = *(const table_file *const *)left, *b = *(const table_file *const *)right;
    int64_t first = a->entry->sequence_number, second = b->entry->sequence_number;
    return first != second ? (first > second) - (first < second) : (a > b) - (a < b);
}

status group_files(arena *scope, const table_metadata *table, const table_files *files,
                   int64_t target_bytes, rewrite_groups *out, error *err) {
    SCRATCH(work);
    const table_file **sorted = NEW_ARRAY(&work, const table_file *, files->count + 1);
    TRY_ALLOC(sorted, err);
    for (size_t i = 0; i < files->count; i++)
        sorted[i] = &files->items[i];
    qsort(sorted, files->count, sizeof(const table_file *), by_age);
    map partitions = {0};
    *out = (rewrite_groups){0};
    for (size_t i = 0; i < files->count; i++) {
        slice key;
        TRY(partition_key(&work, table, sorted[i], &key, err));
        map_entry *entry = map_insert(&work, &partitions, key);
        TRY_ALLOC(entry, err);
        open_group *open = entry->value;
        int64_t size = sorted[i]->file->size > 0 ? sorted[i]->file->size : 0;
        if (!open || size > open->room || out->items[open->place].count == GROUP_MOST_FILES) {
            TRY_ALLOC((open = entry->value = NEW(&work, open_group)) && VECTOR_PUSH(scope, out),
                      err);
            *open = (open_group){out->count - 1, target_bytes};
        }
        open->room -= size;
        TRY_ALLOC(table_files_add(scope, &out->items[open->place], sorted[i]), err);
    }
    return OK;
}

status deletes_of_group(arena *scope, const delete_index *index, const table_files *files,
                        table_files *out, error *err) {
    SCRATCH(work);
    bool *applies = NEW_ARRAY(&work, bool, index->deletes.count + 1);
    TRY_ALLOC(applies, err);
    for (size_t i = 0; i < files->count; i++)
        TRY(delete_index_find(index, &files->items[i], applies, NULL, err));
    *out = (table_files){0};
    for (size_t i = 0; i < index->deletes.count; i++)
        TRY_ALLOC(!applies[i] || table_files_add(scope, out, &index->deletes.items[i]), err);
    return OK;
}
