/* The new list has the manifests of the added files, then those that were rewritten without the
 * removed files (removal.c), then the rest of the parent's, some of them merged (merge.c).
 *
 * Row lineage, in v3: an added file has no first row id, and inherits one from the range that the
 * list gives its manifest. An entry that is copied was read with its inherited id and sequence
 * numbers filled in, and keeps them. */
#include "commit/producer.h"

#include "base/assert.h"
#include "base/os.h"
#include "base/random.h"
#include "commit/merge.h"
#include "commit/removal.h"

#include <inttypes.h>

snapshot_change change_make(arena *scope, const commit_base *base) {
    snapshot_change change = {.scope = scope};
    while (change.snapshot_id == 0 || metadata_snapshot(base->metadata, change.snapshot_id))
        change.snapshot_id = (int64_t)(random_u64() >> 1);
    return change;
}

static file_group *group_for(snapshot_change *change, const partition_spec *spec, bool is_data) {
    for (size_t i = 0; i < change->added.count; i++) {
        file_group *group = &change->added.items[i];
        if (group->spec->id == spec->id &&
            (group->entries.items[0].file.content == CONTENT_DATA) == is_data)
            return group;
    }
    return VECTOR_PUSH(change->scope, &change->added);
}

status change_add_file(snapshot_change *change, const partition_spec *spec, const data_file *file,
                       int64_t data_sequence_number, error *err) {
    file_group *group = group_for(change, spec, file->content == CONTENT_DATA);
    manifest_entry *entry = group ? VECTOR_PUSH(change->scope, &group->entries) : NULL;
    TRY_ALLOC(entry, err);
    group->spec = spec;
    *entry = manifest_entry_added(file);
    entry->sequence_number = data_sequence_number;
    entry->file.first_row_id = ABSENT;
    return OK;
}

status change_remove_file(snapshot_change *change, const data_file *file, error *err) {
    return removal_add(change->scope, &change->removed, file, err);
}

static status write_added(const commit_base *base, const snapshot_change *change,
                          added_manifests *added, error *err) {
    const table_metadata *table = base->metadata;
    const char *layout = text_format(change->scope, "%d %d %d", table->format_version,
                                     table->current_schema->id, table->default_spec->id);
    TRY_ALLOC(layout, err);
    if (change->adds_the_same && text_equal(layout, added->layout))
        return OK;
    arena *scope = &added->scope;
    arena_free(scope);
    *added = (added_manifests){0};
    for (size_t i = 0; i < change->added.count; i++) {
        const file_group *group = &change->added.items[i];
        for (size_t k = 0; k < group->entries.count; k++)
            TRY(tally_add(scope, &added->tally, group->spec->id, &group->entries.items[k].file,
                          err));
        TRY(base_new_manifest(scope, base, table->current_schema, group->spec, group->entries.items,
                              group->entries.count, &added->files, &added->rows, err));
    }
    TRY_ALLOC(added->layout = text_copy(scope, layout), err);
    return OK;
}

static snapshot next_snapshot(const commit_base *base, int64_t id) {
    const table_metadata *table = base->metadata;
    snapshot made = {.id = id,
                     .parent_id = base->parent ? base->parent->id : ABSENT,
                     .sequence_number = table->last_sequence_number + 1,
                     .timestamp_ms = os->wall_ms(),
                     .first_row_id = table->format_version >= 3 ? table->next_row_id : ABSENT,
                     .schema_id = table->current_schema->id};
    if (table->format_version >= 3 && made.first_row_id == ABSENT)
        made.first_row_id = 0;
    /* A clock that lags must not put the snapshot log out of order. */
    if (base->parent && base->parent->timestamp_ms > made.timestamp_ms)
        made.timestamp_ms = base->parent->timestamp_ms;
    return made;
}

static status write_list(arena *scope, const commit_base *base, const manifest_rows *rows,
                         snapshot *made, new_files *files, error *err) {
    const char *name = text_format(scope, "snap-%" PRId64 "-1-%s.avro", made->id, uuid_v4().text);
    new_file *list = VECTOR_PUSH(scope, files);
    TRY_ALLOC(name && list, err);
    TRY(location_join(scope, &base->folders.metadata, name, &list->where, err));
    manifest_list_header header = {base->metadata->format_version, made->id, made->parent_id,
                                   made->sequence_number, made->first_row_id};
    TRY(manifest_list_write(scope, &header, &(manifest_list){rows->items, rows->count},
                            &list->contents, &made->added_rows, err));
    TRY_ALLOC(made->manifest_list = base_spell(scope, base, &list->where), err);
    base_remember_list(base, made->manifest_list, list->contents);
    return OK;
}

status produce_snapshot(const commit_base *base, const char *operation,
                        const snapshot_change *change, added_manifests *added, new_files *files,
                        produced_snapshot *out, error *err) {
    /* Expiry and incremental reads rely on this. */
    ASSERT(!text_equal(operation, "append") || change->removed.entries.count == 0);
    arena *scope = change->scope;
    *out = (produced_snapshot){.snapshot = next_snapshot(base, change->snapshot_id)};
    manifest_rows rows = {0};
    TRY(write_added(base, change, added, err));
    for (size_t i = 0; i < added->files.count; i++) {
        new_file *file = VECTOR_PUSH(scope, files);
        manifest_file *row = VECTOR_PUSH(scope, &rows);
        TRY_ALLOC(file && row, err);
        *file = added->files.items[i];
        *row = added->rows.items[i];
    }
    removal_result removed;
    TRY(removal_apply(scope, base, &change->removed, change->snapshot_id, &rows, files, &removed,
                      err));
    TRY(merge_carry_over(scope, base, &removed.untouched, change->merges_manifests, &rows, files,
                         err));
    TRY(write_list(scope, base, &rows, &out->snapshot, files, err));
    TRY(summary_write(scope, operation, base->parent, &added->tally, &removed.tally, &out->summary,
                      err));
    TRY_ALLOC(pairs_merge(scope, &out->summary, &change->summary), err);
    return OK;
}
