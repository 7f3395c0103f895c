/* Enforces G2 (Derived, never stored): a view is made in memory from the committed snapshot alone.
 * A group's name covers all that it is made from, so a cached one equals a new one, and manifests
 * and lists are named by their bytes. */
#include "gateway/derive/snapshot_view.h"

#include "base/parallel.h"
#include "gateway/derive/appended.h"
#include "gateway/derive/object_key.h"
#include "gateway/derive/table_json.h"

#include <inttypes.h>
#include <stdlib.h>
#include <xxhash.h>

enum {
    USUAL_GROUP_MANIFESTS = 128,
    USUAL_GROUP_FILES = 4096,
    /* Each reads its manifests on several threads of its own. */
    GROUPS_AT_ONCE = 4
};

typedef struct {
    const view_source *source;
    snapshot_view *view;
    const group **groups; /* one for each of the view's */
    VECTOR(size_t) missed;
} view_builder;

static manifest_source manifests_of(const view_source *source) {
    return (manifest_source){source->store, source->manifests, source->table->metadata->uuid, NULL};
}

static uint64_t hash_of(slice text) {
    return XXH3_64bits(text.data, text.size);
}

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static int compare_hashes(const void *left, const void *right) {
    return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* Data comes first, since deletes may have to be spread over its scopes. */
static int compare_rows(const void *left, const void *right) {
    const manifest_file *a = left, *b = right;
    if (a->content != b->content)
        return COMPARE(a->content, b->content);
    if (a->spec_id != b->spec_id)
        return COMPARE(a->spec_id, b->spec_id);
    int order = COMPARE(a->sequence_number, b->sequence_number);
    return order ? order : strcmp(a->path, b->path);
}

static status live_rows(arena *scope, const manifest_list *all, manifest_list *out, error *err) {
    manifest_file *rows = NEW_ARRAY(scope, manifest_file, all->count);
    TRY_ALLOC(rows, err);
    *out = (manifest_list){rows, 0};
    for (const manifest_file *row = all->files; row != all->files + all->count; row++) {
        if (row->added_files == 0 && row->existing_files == 0)
            continue;
        if (row->key_metadata.size > 0)
            return FAIL(err, ERR_UNSUPPORTED, "manifest %s is encrypted", row->path);
        manifest_file *copy = &rows[out->count++];
        *copy = *row;
        copy->partitions = NULL;
        copy->partition_count = 0;
        copy->key_metadata = (slice){0};
        TRY_ALLOC(copy->path = text_copy(scope, row->path), err);
    }
    qsort(rows, out->count, sizeof *rows, compare_rows);
    return OK;
}

static bool is_partitioned(const table_metadata *table, const manifest_file *row) {
    return !partition_spec_is_empty(metadata_spec(table, row->spec_id));
}

static scope_mode choose_scopes(const table_metadata *table, const manifest_list *rows) {
    bool deletes = false, global_deletes = false, partitioned_data = false, many_specs = false;
    for (const manifest_file *row = rows->files; row != rows->files + rows->count; row++) {
        bool partitioned = is_partitioned(table, row);
        deletes |= row->content == MANIFEST_DELETES;
        many_specs |= row->spec_id != rows->files[0].spec_id;
        global_deletes |= row->content == MANIFEST_DELETES && !partitioned;
        partitioned_data |= row->content == MANIFEST_DATA && partitioned;
    }
    /* The reader cannot sort the deletes of unlike specs, and spreading shows one spec for all. */
    if ((global_deletes && partitioned_data) || (deletes && many_specs))
        return SCOPES_SPREAD;
    return deletes ? SCOPES_SHOWN : SCOPES_NONE;
}

/* A manifest with more files is likelier to end its group, and a large one always does. */
static bool ends_group(const manifest_file *row) {
    uint64_t weight = USUAL_GROUP_FILES / USUAL_GROUP_MANIFESTS;
    weight += row->added_files > 0 ? (uint32_t)row->added_files : 0;
    weight += row->existing_files > 0 ? (uint32_t)row->existing_files : 0;
    return hash_of(slice_of(row->path)) % USUAL_GROUP_FILES < weight;
}

static status cut_groups(arena *scope, const manifest_list *rows, group_recipe recipe,
                         snapshot_view *view, error *err) {
    for (size_t first = 0, next = 1; next <= rows->count; next++) {
        const manifest_file *row = &rows->files[next - 1];
        if (next < rows->count && row[1].content == row->content &&
            row[1].spec_id == row->spec_id && !ends_group(row))
            continue;
        group_ref *ref = VECTOR_PUSH(scope, &view->groups);
        TRY_ALLOC(ref, err);
        ref->recipe = recipe;
        ref->recipe.rows = (manifest_list){rows->files + first, next - first};
        first = next;
    }
    return OK;
}

static status name_group(const shown_table *shown, group_ref *ref, error *err) {
    SCRATCH(work);
    const group_recipe *recipe = &ref->recipe;
    buf parts = buf_make(&work, MANIFEST_MOST_BYTES);
    buf_format(&parts, "%s %d %zu %s/", shown->rendition.text, recipe->scopes, recipe->rows.count,
               shown->location);
    for (size_t i = 0; i < recipe->rows.count; i++) {
        const manifest_file *row = &recipe->rows.files[i];
        int64_t inherited[] = {row->content,      row->spec_id,           row->sequence_number,
                               row->first_row_id, row->added_snapshot_id, recipe->only_added};
        buf_append(&parts, inherited, sizeof inherited);
        buf_append(&parts, row->path, strlen(row->path) + 1);
    }
    for (size_t i = 0; i < recipe->data_scopes.count; i++)
        buf_format(&parts, "%s\n", recipe->data_scopes.items[i]);
    return fingerprint_of_buf(&parts, &ref->name, err);
}

typedef struct {
    const view_source *source;
    const shown_table *shown;
    const group_recipe *recipe;
} group_order;

static status load_group(void *context, arena *contents, const void **value, error *err) {
    const group_order *order = context;
    group *made = NEW(contents, group);
    TRY_ALLOC(*value = made, err);
    manifest_source manifests = manifests_of(order->source);
    return group_make(contents, &manifests, order->source->table->metadata, order->shown,
                      order->recipe, made, err);
}

static status get_group(arena *scope, const view_source *source, const shown_table *shown,
                        const group_ref *ref, const group **out, error *err) {
    const void *found = NULL;
    group_order order = {source, shown, &ref->recipe};
    TRY(cache_load(source->groups, slice_of(ref->name.text), load_group, &order, source->store->due,
                   scope, &found, err));
    *out = found;
    return OK;
}

static status get_missed(void *context, size_t position, arena *scope, error *err) {
    const view_builder *builder = context;
    size_t index = builder->missed.items[position];
    return get_group(scope, builder->source, &builder->view->shown,
                     &builder->view->groups.items[index], &builder->groups[index], err);
}

static status get_groups(arena *work, view_builder *builder, manifest_content content, error *err) {
    builder->missed.count = 0;
    for (size_t i = 0; i < builder->view->groups.count; i++) {
        group_ref *ref = &builder->view->groups.items[i];
        if (ref->recipe.rows.files[0].content != content)
            continue;
        TRY(name_group(&builder->view->shown, ref, err));
        builder->groups[i] = cache_get(builder->source->groups, slice_of(ref->name.text), work);
        if (builder->groups[i])
            continue;
        size_t *index = VECTOR_PUSH(work, &builder->missed);
        TRY_ALLOC(index, err);
        *index = i;
    }
    return parallel_for(work, builder->missed.count, GROUPS_AT_ONCE, get_missed, builder, err);
}

/* Tells the groups of unpartitioned deletes which scopes the data has. */
static status spread_deletes(arena *scope, const view_builder *builder, error *err) {
    SCRATCH(work);
    map seen = {0};
    text_list all = {0};
    for (size_t i = 0; i < builder->view->groups.count; i++) {
        group_recipe *recipe = &builder->view->groups.items[i].recipe;
        const group *data = builder->groups[i];
        if (!data && !is_partitioned(builder->source->table->metadata, recipe->rows.files))
            recipe->data_scopes = all;
        for (size_t k = 0; data && k < data->scopes.entries.count; k++) {
            slice text = data->scopes.entries.items[k].key;
            if (map_find(&seen, text))
                continue;
            const char *own = slice_copy(scope, text);
            TRY_ALLOC(own && map_insert(&work, &seen, text) && text_list_add(scope, &all, own),
                      err);
        }
    }
    return OK;
}

static status index_keys(arena *scope, const group *of, group_ref *ref, error *err) {
    ref->key_count = of->files.entries.count + 1;
    TRY_ALLOC(ref->keys = NEW_ARRAY(scope, uint64_t, ref->key_count), err);
    ref->keys[0] = hash_of(slice_of(of->manifest.key));
    for (size_t i = 1; i < ref->key_count; i++)
        ref->keys[i] = hash_of(of->files.entries.items[i - 1].key);
    qsort(ref->keys, ref->key_count, sizeof *ref->keys, compare_hashes);
    return OK;
}

static status write_list(arena *scope, const view_builder *builder, shown_snapshot *shown,
                         error *err) {
    SCRATCH(work);
    snapshot_view *view = builder->view;
    manifest_file *rows = NEW_ARRAY(&work, manifest_file, view->groups.count);
    TRY_ALLOC(rows, err);
    manifest_list list = {rows, 0};
    bool has_deletes = false;
    hazards found = {0};
    for (size_t i = 0; i < view->groups.count; i++) {
        const group *of = builder->groups[i];
        TRY(index_keys(scope, of, &view->groups.items[i], err));
        if (of->row.existing_files > 0)
            rows[list.count++] = of->row;
        hazards_merge(&found, &of->hazards);
        has_deletes |= of->delete_count > 0;
        if (__builtin_add_overflow(shown->records, of->records, &shown->records) ||
            __builtin_add_overflow(shown->bytes, of->bytes, &shown->bytes))
            return FAIL(err, ERR_MALFORMED, "its manifests give it an impossible size");
    }
    TRY(hazards_refuse(&found, builder->source->table->metadata, err));
    view->old_reader_obstacle = found.old_reader_obstacle;
    view->has_vectors = found.has_vectors;
    shown->records = has_deletes ? ABSENT : shown->records;
    manifest_list_header header = {view->shown.format_version, STAND_IN_SNAPSHOT_ID, ABSENT,
                                   shown->source->sequence_number, 0};
    int64_t added_rows = 0;
    TRY(manifest_list_write(scope, &header, &list, &view->list.bytes, &added_rows, err));
    TRY(fingerprint_of(view->list.bytes, &view->list.etag, err));
    TRY_ALLOC(
        (view->list.key = text_format(scope, "lists/%s.avro", view->list.etag.text)) &&
            (shown->list_path = text_format(scope, "%s/%s", view->shown.location, view->list.key)),
        err);
    return OK;
}

/* Writers spell one folder in several ways. The one that counts is that of the files with position
 * deletes, so this takes it from the oldest such delete, or else from the oldest data file. */
static status choose_location(arena *scope, const view_source *source, const manifest_list *rows,
                              shown_table *shown, error *err) {
    SCRATCH(work);
    manifest_source manifests = manifests_of(source);
    slice path = {0}, upper;
    for (size_t i = 0; i < rows->count; i++) {
        if (i > 0 && rows->files[i].content == rows->files[i - 1].content)
            continue;
        manifest first;
        TRY(manifest_load(&work, &manifests, &rows->files[i], MANIFEST_WHOLE, &first, err));
        for (size_t k = first.count; k-- > 0;) {
            const data_file *file = &first.entries[k].file;
            slice named = slice_of(file->path);
            if (file->content != CONTENT_DATA && !deleted_paths(file, &named, &upper))
                continue;
            const char *base = shown_location(&work, named);
            TRY_ALLOC(base, err);
            path = is_below(base, named) ? named : path; /* a bound may be cut short */
        }
    }
    TRY_ALLOC(!path.data || (shown->location = shown_location(scope, path)), err);
    return OK;
}

static status derive_manifests(arena *scope, const view_source *source, int64_t after,
                               shown_snapshot *shown, snapshot_view *view, error *err) {
    SCRATCH(work);
    manifest_list all, rows;
    manifest_source manifests = manifests_of(source);
    TRY(after == ABSENT ? manifest_list_load(&work, &manifests, shown->source, &all, err)
                        : appended_manifests(&work, source->store, source->table->metadata,
                                             shown->source, after, &all, err));
    TRY(live_rows(scope, &all, &rows, err));
    scope_mode scopes = choose_scopes(source->table->metadata, &rows);
    if (scopes != SCOPES_NONE)
        TRY(choose_location(scope, source, &rows, &view->shown, err));
    TRY(cut_groups(scope, &rows, (group_recipe){.scopes = scopes, .only_added = after != ABSENT},
                   view, err));
    view_builder builder = {source, view, NEW_ARRAY(&work, const group *, view->groups.count), {0}};
    TRY_ALLOC(builder.groups, err);
    TRY(get_groups(&work, &builder, MANIFEST_DATA, err));
    if (scopes == SCOPES_SPREAD)
        TRY(spread_deletes(scope, &builder, err));
    TRY(get_groups(&work, &builder, MANIFEST_DELETES, err));
    return write_list(scope, &builder, shown, err);
}

status snapshot_view_make(arena *scope, const view_source *source, const pin *of,
                          snapshot_view *out, error *err) {
    const table_metadata *table = source->table->metadata;
    *out = (snapshot_view){0};
    TRY(shown_table_make(scope, of, table, &out->shown, err));
    shown_snapshot shown = {.source = metadata_snapshot(table, of->snapshot_id)};
    /* Not the table's own location, which may change under a pin. */
    const char *near = shown.source ? shown.source->manifest_list : NULL;
    TRY_ALLOC(out->shown.location = shown_location(scope, slice_of(near ? near : "/none")), err);
    if (shown.source)
        TRY(derive_manifests(scope, source, of->after, &shown, out, err));
    SCRATCH(work);
    buf text = buf_make(scope, MANIFEST_MOST_BYTES);
    TRY(table_json_write(&work, of, &out->shown, shown.source ? &shown : NULL, &text, err));
    out->metadata.bytes = buf_contents(&text);
    TRY_ALLOC(out->metadata.key = table_json_key(scope, of, &out->shown), err);
    return fingerprint_of(out->metadata.bytes, &out->metadata.etag, err);
}

status snapshot_view_find(arena *scope, const view_source *source, const snapshot_view *view,
                          const char *key, const derived_file **manifest_found,
                          const served_file **file, error *err) {
    uint64_t hash = hash_of(slice_of(key));
    *manifest_found = NULL;
    *file = NULL;
    for (size_t i = 0; i < view->groups.count; i++) {
        const group_ref *ref = &view->groups.items[i];
        if (!bsearch(&hash, ref->keys, ref->key_count, sizeof hash, compare_hashes))
            continue;
        const group *holder = NULL;
        TRY(get_group(scope, source, &view->shown, ref, &holder, err));
        const map_entry *entry = map_find(&holder->files, slice_of(key));
        const served_file *found = entry ? entry->value : NULL;
        if (found && *file)
            TRY(object_key_check((*file)->path, found->path, err));
        *file = *file ? *file : found;
        if (text_equal(key, holder->manifest.key))
            *manifest_found = &holder->manifest;
    }
    return OK;
}
