/* Loads the recipe's manifests, turns each live entry into a shown one, and writes them all as one
 * manifest, which is named by its bytes. */
#include "gateway/derive/group.h"

#include "gateway/derive/entry.h"
#include "gateway/derive/object_key.h"

typedef struct {
    arena *scope; /* the group's */
    arena *work;
    const storage *store;
    const group_recipe *recipe;
    const manifest_file *row; /* the one that is being read */
    entry_layout layout;
    VECTOR(manifest_entry) entries;
    group *out;
} group_builder;

static status add_entry(group_builder *builder, const manifest_entry *entry,
                        const served_file *served, const char *scope_text, error *err) {
    if (builder->entries.count == MANIFEST_MOST_ENTRIES)
        return FAIL(err, ERR_LIMIT,
                    "its unpartitioned equality deletes apply to too many partitions; compact it");
    manifest_entry *slot = VECTOR_PUSH(builder->work, &builder->entries);
    TRY_ALLOC(slot, err);
    return entry_show(builder->work, &builder->layout, entry, served, scope_text, slot, err);
}

static status serve_file(group_builder *builder, const manifest_entry *entry,
                         const served_file **out, error *err) {
    const data_file *file = &entry->file;
    if (file->key_metadata.size > 0)
        return FAIL(err, ERR_UNSUPPORTED, "it is encrypted, which ClickHouse cannot read");
    SCRATCH(work);
    location checked; /* R7, before ClickHouse learns of the file */
    TRY(storage_locate(&work, builder->store, file->path, &checked, err));
    served_file *served = NEW(builder->scope, served_file);
    TRY_ALLOC(*out = served, err);
    TRY(entry_serve(builder->scope, &builder->layout, entry, served, err));
    const char *base = builder->layout.shown->location;
    TRY(builder->recipe->only_added
            ? appended_path(builder->scope, base, builder->row, &checked, &served->shown_path, err)
            : shown_path(builder->scope, base, served->path, &checked, &served->shown_path, err));
    const char *key = object_key(builder->scope, served->shown_path + strlen(base));
    map_entry *slot = key ? map_insert(builder->scope, &builder->out->files, slice_of(key)) : NULL;
    TRY_ALLOC(slot, err);
    /* Deletion vectors share a file, and a table may list a data file twice. */
    *out = slot->value = slot->value ? slot->value : served;
    return object_key_check((*out)->path, served->path, err);
}

static status add_file(group_builder *builder, const manifest_entry *entry, error *err) {
    const data_file *file = &entry->file;
    const served_file *served = NULL;
    const char *scope_text = NULL;
    group *out = builder->out;
    TRY(serve_file(builder, entry, &served, err));
    TRY(entry_scope(builder->work, &builder->layout, file, &scope_text, err));
    hazards_note(&out->hazards, builder->layout.table, builder->layout.shown, entry, served);
    const text_list *everywhere = &builder->recipe->data_scopes;
    if (served->is_delete) {
        out->delete_count++;
    } else if (__builtin_add_overflow(out->records, file->record_count, &out->records) ||
               __builtin_add_overflow(out->bytes, file->size, &out->bytes)) {
        return FAIL(err, ERR_MALFORMED, "its manifest gives it an impossible size");
    } else if (builder->recipe->scopes == SCOPES_SPREAD &&
               !map_find(&out->scopes, slice_of(scope_text))) {
        const char *own = text_copy(builder->scope, scope_text);
        TRY_ALLOC(own && map_insert(builder->scope, &out->scopes, slice_of(own)), err);
    }
    if (file->content != CONTENT_EQUALITY_DELETES || everywhere->count == 0)
        return add_entry(builder, entry, served, scope_text, err);
    for (size_t i = 0; i < everywhere->count; i++)
        TRY(add_entry(builder, entry, served, everywhere->items[i], err));
    return OK;
}

static status write_manifest(group_builder *builder, error *err) {
    group *out = builder->out;
    manifest_layout layout = {builder->layout.shown->format_version,
                              builder->recipe->rows.files[0].content,
                              &builder->layout.header_schema, &builder->layout.shown_spec};
    slice bytes;
    TRY(manifest_write(builder->work, &layout, builder->entries.items, builder->entries.count,
                       &bytes, &out->row, err));
    TRY(fingerprint_of(bytes, &out->manifest.etag, err));
    out->manifest.bytes = (slice){slice_copy(builder->scope, bytes), bytes.size};
    out->manifest.key = text_format(builder->scope, "manifests/%s.avro", out->manifest.etag.text);
    TRY_ALLOC(out->manifest.bytes.data && out->manifest.key, err);
    out->row.path =
        text_format(builder->scope, "%s/%s", builder->layout.shown->location, out->manifest.key);
    TRY_ALLOC(out->row.path, err);
    out->row.partitions = NULL;
    out->row.partition_count = 0;
    return OK;
}

status group_make(arena *scope, const manifest_source *source, const table_metadata *table,
                  const shown_table *shown, const group_recipe *recipe, group *out, error *err) {
    SCRATCH(work);
    *out = (group){0};
    group_builder builder = {
        .scope = scope, .work = &work, .store = source->store, .recipe = recipe, .out = out};
    TRY(entry_layout_make(&work, table, shown, recipe->rows.files[0].spec_id, recipe->scopes,
                          &builder.layout, err));
    const manifest *loaded = NULL;
    TRY(manifests_load(&work, source, &recipe->rows, MANIFEST_WHOLE, &loaded, err));
    for (size_t i = 0; i < recipe->rows.count; i++) {
        builder.row = &recipe->rows.files[i];
        for (size_t k = 0; k < loaded[i].count; k++) {
            const manifest_entry *entry = &loaded[i].entries[k];
            bool is_new = entry->status == ENTRY_ADDED &&
                          entry->snapshot_id == builder.row->added_snapshot_id;
            if ((recipe->only_added ? is_new : entry->status != ENTRY_DELETED) &&
                entry->file.record_count != 0)
                TRY_IN(add_file(&builder, entry, err), err, "%s", entry->file.path);
        }
    }
    return write_manifest(&builder, err);
}
