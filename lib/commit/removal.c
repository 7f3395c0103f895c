/* Reads the parent's manifests a few at a time, and looks each entry up among the files to remove.
 * Paths are compared in their normal form. A deletion vector goes with its data file, and a file
 * that no manifest has fails the commit. Changed manifests of one layout are written as one. */
#include "commit/removal.h"

#include <inttypes.h>

enum {
    MANIFESTS_AT_ONCE = 32,          /* are read side by side, and held in memory */
    MOST_WAITING_BYTES = 1024 * 1024 /* of changed manifests, before they are written */
};

/* Entries that will share a new manifest. Readers may take a file's column names from its
 * manifest's schema, so that is kept. */
typedef struct {
    int32_t spec_id;
    int32_t schema_id;
    manifest_content content;
    VECTOR(manifest_entry) entries;
} new_manifest;

typedef struct {
    arena *scope;
    const commit_base *base;
    const map *removed;
    bool *found; /* per entry of `removed` */
    int64_t snapshot_id;
    manifest_rows *rows;
    new_files *files;
    manifest_rows untouched;
    file_tally tally;
    arena *held; /* what `waiting` needs */
    VECTOR(new_manifest) waiting;
    int64_t waiting_bytes;
    size_t changed_count;
} removal;

/* Writers spell one path in several ways, and several deletion vectors share one file. */
static status identity_of(arena *scope, const char *path, int64_t offset, slice *out, error *err) {
    location file;
    status parsed = location_parse(scope, path, &file, err);
    TRY(parsed == ERR_MEMORY ? parsed : OK);
    const char *uri = parsed == OK ? file.uri : path;
    *out = slice_of(offset == ABSENT ? text_copy(scope, uri)
                                     : text_format(scope, "%s (at byte %" PRId64 ")", uri, offset));
    TRY_ALLOC(out->data, err);
    return OK;
}

status removal_add(arena *scope, map *removed, const data_file *file, error *err) {
    slice identity;
    TRY(identity_of(scope, file->path, file->content_offset, &identity, err));
    TRY_ALLOC(map_insert(scope, removed, identity), err);
    return OK;
}

static status is_removed(removal *job, arena *work, const data_file *file, bool *out, error *err) {
    slice identity;
    TRY(identity_of(work, file->path, file->content_offset, &identity, err));
    const map_entry *named = map_find(job->removed, identity);
    if (named)
        job->found[named - job->removed->entries.items] = true;
    *out = named != NULL;
    if (*out || file->content_offset == ABSENT || !file->referenced_data_file)
        return OK;
    /* The specification requires that a deletion vector goes with its data file. */
    TRY(identity_of(work, file->referenced_data_file, ABSENT, &identity, err));
    *out = map_find(job->removed, identity) != NULL;
    return OK;
}

static status add_waiting(removal *job, const manifest_file *row, int32_t schema_id,
                          const manifest_entry *entries, size_t count, error *err) {
    new_manifest *into = NULL;
    for (size_t i = 0; !into && i < job->waiting.count; i++) {
        new_manifest *each = &job->waiting.items[i];
        if (each->spec_id == row->spec_id && each->schema_id == schema_id &&
            each->content == row->content)
            into = each;
    }
    if (!into) {
        TRY_ALLOC(into = VECTOR_PUSH(job->held, &job->waiting), err);
        *into = (new_manifest){row->spec_id, schema_id, row->content, {0}};
    }
    for (size_t i = 0; i < count; i++) {
        manifest_entry *slot = VECTOR_PUSH(job->held, &into->entries);
        TRY_ALLOC(slot, err);
        *slot = entries[i];
    }
    return OK;
}

static status write_waiting(removal *job, error *err) {
    const table_metadata *table = job->base->metadata;
    for (size_t i = 0; i < job->waiting.count; i++) {
        const new_manifest *each = &job->waiting.items[i];
        const schema *columns = metadata_schema(table, each->schema_id);
        const partition_spec *spec = metadata_spec(table, each->spec_id);
        if (!spec)
            return FAIL(err, ERR_MALFORMED, "the table lacks partition spec %d", each->spec_id);
        TRY(base_new_manifest(job->scope, job->base, columns ? columns : table->current_schema,
                              spec, each->entries.items, each->entries.count, job->files, job->rows,
                              err));
    }
    memset(&job->waiting, 0, sizeof job->waiting);
    job->waiting_bytes = 0;
    return OK;
}

static status filter_manifest(removal *job, const manifest_file *row, const manifest *loaded,
                              error *err) {
    SCRATCH(work);
    manifest_entry *entries = NEW_ARRAY(&work, manifest_entry, loaded->count + 1);
    TRY_ALLOC(entries, err);
    size_t count = 0;
    bool changed = false;
    for (size_t i = 0; i < loaded->count; i++) {
        if (loaded->entries[i].status == ENTRY_DELETED)
            continue; /* by an earlier snapshot */
        manifest_entry *entry = &entries[count++];
        *entry = loaded->entries[i];
        bool goes = false;
        TRY(is_removed(job, &work, &entry->file, &goes, err));
        entry->status = goes ? ENTRY_DELETED : ENTRY_EXISTING;
        if (!goes)
            continue;
        changed = true;
        entry->snapshot_id = job->snapshot_id;
        /* Bounds are values of the file's rows, which an erasure must not leave behind. */
        if (entry->file.content != CONTENT_POSITION_DELETES)
            entry->file.column_count = 0;
        TRY(tally_add(job->scope, &job->tally, row->spec_id, &entry->file, err));
    }
    if (count == 0)
        return OK;
    if (!changed) {
        manifest_file *kept = VECTOR_PUSH(job->scope, &job->untouched);
        TRY_ALLOC(kept, err);
        *kept = *row;
        return OK;
    }
    job->waiting_bytes += loaded->length;
    job->changed_count++;
    TRY(add_waiting(job, row, loaded->schema_id, entries, count, err));
    return job->waiting_bytes >= MOST_WAITING_BYTES ? write_waiting(job, err) : OK;
}

status removal_apply(arena *scope, const commit_base *base, const map *removed, int64_t snapshot_id,
                     manifest_rows *rows, new_files *files, removal_result *out, error *err) {
    const manifest_list *list = &base->manifests;
    *out = (removal_result){.untouched = *list};
    if (removed->entries.count == 0)
        return OK;
    SCRATCH(held);
    removal job = {.scope = scope,
                   .held = &held,
                   .base = base,
                   .removed = removed,
                   .found = NEW_ARRAY(scope, bool, removed->entries.count),
                   .snapshot_id = snapshot_id,
                   .rows = rows,
                   .files = files};
    TRY_ALLOC(job.found, err);
    for (size_t first = 0; first < list->count; first += MANIFESTS_AT_ONCE) {
        SCRATCH(work);
        size_t left = list->count - first;
        manifest_list some = {list->files + first,
                              left < MANIFESTS_AT_ONCE ? left : MANIFESTS_AT_ONCE};
        const manifest *loaded = NULL;
        size_t before = job.changed_count;
        TRY(manifests_load(&work, &base->source, &some, MANIFEST_WHOLE, &loaded, err));
        for (size_t i = 0; i < some.count; i++)
            TRY_IN(filter_manifest(&job, &some.files[i], &loaded[i], err), err, "%s",
                   some.files[i].path);
        if (job.waiting.count == 0)
            arena_free(&held);
        else if (job.changed_count != before)
            arena_adopt(&held, &work);
    }
    TRY(write_waiting(&job, err));
    for (size_t i = 0; i < removed->entries.count; i++)
        if (!job.found[i])
            return FAIL(err, ERR_FENCED, "%s cannot be removed, since the branch no longer has it",
                        removed->entries.items[i].key.data);
    *out = (removal_result){{job.untouched.items, job.untouched.count}, job.tally};
    return OK;
}
