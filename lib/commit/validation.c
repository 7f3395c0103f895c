/* Enforces W7 (Validated): a commit that removes or replaces files lands only if no commit since
 * the snapshot that it read has removed those files, added a delete that applies to them, or
 * changed rows that it overwrites or deletes.
 *
 * It walks back from the base to that snapshot, and reads the entries that each one added or
 * removed. The request then asserts the base (W1), so nothing can come in between. */
#include "commit/validation.h"

#include "base/trace.h"
#include "commit/ancestry.h"
#include "plan/delete_index.h"
#include "rest/features.h"

#include <inttypes.h>

static status conflict(const snapshot *newer, const char *deed, const char *path, error *err) {
    error_set(err, ERR_FENCED, "since the table was read, snapshot %" PRId64 " has %s %s",
              newer->id, deed, path);
    error_advise(err, "nothing was changed, so run this again");
    return ERR_FENCED;
}

/* The entries that `of` itself added or removed. */
static status changes_of(arena *scope, const commit_base *base, const snapshot *of,
                         table_files *out, error *err) {
    manifest_list all;
    manifest_rows own = {0};
    TRY(manifest_list_load(scope, &(manifest_source){.store = base->source.store}, of, &all, err));
    for (const manifest_file *row = all.files; row != all.files + all.count; row++) {
        if (row->added_snapshot_id != of->id || (row->added_files == 0 && row->deleted_files == 0))
            continue;
        manifest_file *slot = VECTOR_PUSH(scope, &own);
        TRY_ALLOC(slot, err);
        *slot = *row;
    }
    const manifest *loaded = NULL;
    TRY(manifests_load(scope, &base->source, &(manifest_list){own.items, own.count}, MANIFEST_WHOLE,
                       &loaded, err));
    for (size_t i = 0; i < own.count; i++) {
        for (size_t k = 0; k < loaded[i].count; k++) {
            const manifest_entry *entry = &loaded[i].entries[k];
            if (entry->status == ENTRY_EXISTING)
                continue;
            table_file *file = VECTOR_PUSH(scope, out);
            TRY_ALLOC(file, err);
            *file = (table_file){.entry = entry,
                                 .file = &entry->file,
                                 .spec = metadata_spec(base->metadata, loaded[i].spec_id)};
            TRY(location_parse(scope, entry->file.path, &file->where, err));
        }
    }
    return OK;
}

static status check_removals(const map *read_files, const snapshot *newer,
                             const table_files *changes, error *err) {
    for (const table_file *each = changes->items; each != changes->items + changes->count; each++)
        if (each->entry->status == ENTRY_DELETED && map_find(read_files, slice_of(each->where.uri)))
            return conflict(newer, "removed", each->file->path, err);
    return OK;
}

static bool is_new_delete(const read_set *read, const table_file *file) {
    bool still_applies = file->file->content == CONTENT_EQUALITY_DELETES &&
                         read->sequence_number != ABSENT &&
                         file->entry->sequence_number > read->sequence_number;
    return file->file->content != CONTENT_DATA && file->entry->status == ENTRY_ADDED &&
           !still_applies;
}

static status check_deletes(const commit_base *base, const read_set *read, const snapshot *newer,
                            const table_files *changes, error *err) {
    SCRATCH(work);
    table_files added = {0};
    for (size_t i = 0; i < changes->count; i++)
        if (is_new_delete(read, &changes->items[i]))
            TRY_ALLOC(table_files_add(&work, &added, &changes->items[i]), err);
    delete_index index;
    TRY(delete_index_build(&work, base->metadata, &added, &index, err));
    for (size_t i = 0; added.count > 0 && i < read->files.count; i++) {
        size_t applying = 0;
        TRY(delete_index_find(&index, &read->files.items[i], NULL, &applying, err));
        if (applying > 0)
            return conflict(newer, "deleted rows of", read->files.items[i].file->path, err);
    }
    return OK;
}

static status check_overlap(const read_set *read, const snapshot *newer, const table_files *changes,
                            error *err) {
    for (size_t i = 0; i < changes->count; i++) {
        bool overlaps = false;
        TRY(read->overlaps(read->context, &changes->items[i], &overlaps, err));
        if (overlaps)
            return conflict(newer, "changed rows that this would remove, in",
                            changes->items[i].file->path, err);
    }
    return OK;
}

static status check_snapshot(const commit_base *base, const read_set *read, const map *read_files,
                             const snapshot *newer, error *err) {
    SCRATCH(work);
    pairs summary = {0};
    TRY(snapshot_summary(&work, newer, &summary, err));
    const char *operation = pairs_get(&summary, "operation");
    if (text_equal(operation, "append") && !read->overlaps)
        return OK;
    table_files changes = {0};
    TRY(changes_of(&work, base, newer, &changes, err));
    TRY(check_removals(read_files, newer, &changes, err));
    TRY(check_deletes(base, read, newer, &changes, err));
    /* A replace only moves rows from one file to another. */
    return read->overlaps && !text_equal(operation, "replace")
               ? check_overlap(read, newer, &changes, err)
               : OK;
}

status validate_read(const commit_base *base, read_set *read, error *err) {
    SCRATCH(work);
    map read_files = {0};
    for (size_t i = 0; i < read->files.count; i++)
        TRY_ALLOC(map_insert(&work, &read_files, slice_of(read->files.items[i].where.uri)), err);
    const snapshot *each = base->parent;
    int64_t head_id = each ? each->id : ABSENT;
    if (head_id != read->snapshot_id)
        TRY_IN(catalog_require(base->table->catalog, FEATURE_CONCURRENT_REWRITES, err), err,
               "the table has a new commit since it was read, and nothing was changed");
    for (int64_t id = head_id; id != read->snapshot_id;) {
        if (!each)
            return FAIL(err, ERR_FENCED,
                        "the branch was rolled back, or its history expired, since it was read; "
                        "nothing was changed, so run this again");
        TRY(check_snapshot(base, read, &read_files, each, err));
        TRACE("commit", "snapshot %" PRId64 " does not conflict", id);
        id = each->parent_id;
        each = snapshot_parent(base->metadata, each);
    }
    read->snapshot_id = head_id;
    return OK;
}
