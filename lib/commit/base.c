/* Checks that the table can be written, and loads the parent's manifest list. The list that this
 * process last wrote for a branch is cached, so a writer that has the branch to itself does not
 * fetch it again. */
#include "commit/base.h"

#include "base/assert.h"
#include "base/random.h"

typedef struct {
    const char *path;
    manifest_list list;
} written_list;

static status check_writable(const resolved_table *table, error *err) {
    if (table->metadata->format_version < 2)
        return FAIL(err, ERR_UNSUPPORTED,
                    "format version 1 cannot be written; set the table's format-version to 2");
    if (table->named_ref && table->named_ref->is_tag)
        return FAIL(err, ERR_INVALID, "'%s' is a tag; commits go to a branch", table->ref_name);
    if (pairs_get(&table->metadata->properties, "encryption.key-id"))
        return FAIL(err, ERR_UNSUPPORTED, "an encrypted table cannot be written");
    if (table->metadata->last_sequence_number == INT64_MAX)
        return FAIL(err, ERR_LIMIT, "the table has used up its sequence numbers");
    return OK;
}

static slice list_key(arena *scope, const commit_base *base) {
    return slice_of(
        text_format(scope, "written-list %s %s", base->metadata->uuid, base->table->ref_name));
}

/* A list from format v1 may leave out counts that later versions require. */
static status fill_counts(arena *scope, commit_base *base, error *err) {
    manifest_file *rows = NULL;
    for (size_t i = 0; i < base->manifests.count; i++) {
        const manifest_file *row = &base->manifests.files[i];
        if (row->added_files != ABSENT && row->existing_files != ABSENT &&
            row->deleted_files != ABSENT && row->added_rows != ABSENT &&
            row->existing_rows != ABSENT && row->deleted_rows != ABSENT)
            continue;
        if (!rows) {
            TRY_ALLOC(rows = NEW_ARRAY(scope, manifest_file, base->manifests.count), err);
            memcpy(rows, base->manifests.files, base->manifests.count * sizeof *rows);
            base->manifests.files = rows;
        }
        SCRATCH(work);
        manifest loaded;
        TRY(manifest_load(&work, &base->source, row, MANIFEST_NO_STATS, &loaded, err));
        manifest_file_count(&rows[i], loaded.entries, loaded.count);
    }
    return OK;
}

static status load_manifests(arena *scope, commit_base *base, error *err) {
    slice key = list_key(scope, base);
    TRY_ALLOC(key.data, err);
    const written_list *ours = cache_get(base->client->manifests, key, scope);
    if (ours && text_equal(ours->path, base->parent->manifest_list)) {
        base->manifests = ours->list;
        return OK;
    }
    /* Not cached: a list is the parent of one commit only. */
    manifest_source uncached = {.store = base->source.store};
    TRY(manifest_list_load(scope, &uncached, base->parent, &base->manifests, err));
    return fill_counts(scope, base, err);
}

status base_load(arena *scope, client *from, const resolved_table *table, commit_base *out,
                 error *err) {
    const table_metadata *metadata = table->metadata;
    *out = (commit_base){.client = from,
                         .table = table,
                         .metadata = metadata,
                         .parent = table->snapshot,
                         .source = {&table->store, from->manifests, metadata->uuid, NULL}};
    TRY(check_writable(table, err));
    if (!out->parent)
        out->parent = metadata_snapshot(metadata, metadata->current_snapshot_id);
    TRY(table_folders_of(scope, table->reply, &out->folders, err));
    TRY(path_index_open(scope, from->state_dir, &out->source, table->ref_name, &out->index, err));
    return out->parent ? load_manifests(scope, out, err) : OK;
}

void base_remember_list(const commit_base *base, const char *path, slice contents) {
    SCRATCH(work);
    SCRATCH(kept);
    error ignored;
    slice key = list_key(&work, base);
    written_list *ours = NEW(&kept, written_list);
    if (key.data && ours && (ours->path = text_copy(&kept, path)) &&
        manifest_list_parse(&kept, contents, &ours->list, &ignored) == OK)
        (void)cache_put(base->client->manifests, key, &kept, ours, &work);
}

const char *base_spell(arena *scope, const commit_base *base, const location *file) {
    const location *folder = &base->table->reply->table_folder;
    const char *written = base->metadata->location;
    size_t size = strlen(written);
    while (size > 0 && written[size - 1] == '/')
        size--;
    size_t path_size = strlen(folder->path);
    if (!location_same_bucket(folder, file) || path_size == 0 || path_size > size ||
        memcmp(written + size - path_size, folder->path, path_size) != 0)
        return text_copy(scope, file->uri);
    return text_format(scope, "%.*s%s", (int)(size - path_size), written, file->path);
}

status base_new_manifest(arena *scope, const commit_base *base, const schema *columns,
                         const partition_spec *spec, const manifest_entry *entries, size_t count,
                         new_files *files, manifest_rows *rows, error *err) {
    ASSERT(count > 0);
    manifest_content content =
        entries->file.content == CONTENT_DATA ? MANIFEST_DATA : MANIFEST_DELETES;
    manifest_layout layout = {base->metadata->format_version, content, columns, spec};
    const char *name = text_format(scope, "%s-m0.avro", uuid_v4().text);
    TRY_ALLOC(name, err);
    new_file encoded = {0};
    manifest_file described;
    TRY(location_join(scope, &base->folders.metadata, name, &encoded.where, err));
    TRY(manifest_write(scope, &layout, entries, count, &encoded.contents, &described, err));
    TRY_ALLOC(described.path = base_spell(scope, base, &encoded.where), err);
    new_file *file = VECTOR_PUSH(scope, files);
    manifest_file *row = VECTOR_PUSH(scope, rows);
    TRY_ALLOC(file && row, err);
    *file = encoded;
    *row = described;
    if (base->keeps_index && content == MANIFEST_DATA)
        path_index_note(&base->index, row, entries, count);
    return OK;
}
