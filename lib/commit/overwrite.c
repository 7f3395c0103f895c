/* The files to remove are chosen anew for each attempt, so a compaction in between does no harm.
 *
 * A file of the default spec is placed by its partition values. One of an older spec may hold rows
 * of the same partitions, which would be there twice if it stayed. It is placed by the values that
 * its own spec shares with the default one, or else by its columns' bounds. */
#include "commit/overwrite.h"

#include "iceberg/transform.h"
#include "plan/delete_index.h"

typedef enum {
    OUTSIDE,
    UNPROVEN,
    INSIDE,
} placement;

typedef struct {
    const table_metadata *table;
    map partitions; /* by partition_key; each value is a data_file in that partition */
} replaced_partitions;

/* The values that a partition field takes for the rows of a file. */
typedef struct {
    bool may_be_null;
    bool may_have_value;
    bool bounded;
    scalar lower;
    scalar upper;
} field_range;

static const partition_value *shared_value(const partition_field *field, const table_file *file) {
    for (size_t i = 0; file->spec && i < file->spec->field_count; i++) {
        const partition_field *own = &file->spec->fields[i];
        if (own->source_id == field->source_id && own->transform.kind == field->transform.kind &&
            own->transform.width == field->transform.width)
            return data_file_partition(file->file, own->field_id);
    }
    return NULL;
}

static bool apply_to_bound(const partition_field *field, const schema_field *source, slice bound,
                           scalar *out) {
    scalar value;
    error ignored;
    return bound.data && scalar_decode(&source->type, bound, &value, &ignored) == OK &&
           transform_apply(&field->transform, &value, out, &ignored) == OK;
}

static field_range range_of(const schema *columns, const partition_field *field,
                            const data_type *type, const table_file *file) {
    field_range range = {.may_be_null = true, .may_have_value = true};
    error ignored;
    const partition_value *shared = shared_value(field, file);
    if (shared && scalar_decode(type, shared->value, &range.lower, &ignored) == OK) {
        range.upper = range.lower;
        range.may_be_null = range.lower.is_null;
        range.may_have_value = range.bounded = !range.lower.is_null;
        return range;
    }
    const schema_field *source = type_find_id(&columns->columns, field->source_id);
    const column_stats *stats = data_file_column(file->file, field->source_id);
    /* Bounds leave out NaNs, and writers disagree on the order of UUIDs. */
    if (!source || !stats || file->file->content != CONTENT_DATA ||
        scalar_form_of(source->type.kind) == HOLDS_REAL || source->type.kind == TYPE_UUID)
        return range;
    range.may_be_null =
        stats->null_count != 0 || !type_child_by_id(&columns->columns, field->source_id);
    range.may_have_value = stats->null_count != file->file->record_count;
    range.bounded =
        (transform_preserves_order(&field->transform) || slice_equal(stats->lower, stats->upper)) &&
        apply_to_bound(field, source, stats->lower, &range.lower) &&
        apply_to_bound(field, source, stats->upper, &range.upper);
    return range;
}

static placement place_by_field(const schema *columns, const partition_field *field,
                                const data_file *replaced, const table_file *file) {
    if (field->transform.kind == TRANSFORM_VOID)
        return INSIDE;
    data_type type;
    scalar value;
    error ignored;
    const partition_value *stored = data_file_partition(replaced, field->field_id);
    if (!stored || partition_field_type(field, columns, &type, &ignored) != OK ||
        scalar_decode(&type, stored->value, &value, &ignored) != OK)
        return UNPROVEN;
    field_range range = range_of(columns, field, &type, file);
    if (value.is_null)
        return !range.may_be_null ? OUTSIDE : range.may_have_value ? UNPROVEN : INSIDE;
    if (!range.may_have_value || !range.bounded)
        return range.may_have_value ? UNPROVEN : OUTSIDE;
    int from_lower = scalar_compare(&value, &range.lower);
    int from_upper = scalar_compare(&value, &range.upper);
    if (from_lower < 0 || from_upper > 0)
        return OUTSIDE;
    return from_lower == 0 && from_upper == 0 && !range.may_be_null ? INSIDE : UNPROVEN;
}

static status place(const replaced_partitions *all, const table_file *file, placement *out,
                    error *err) {
    const partition_spec *spec = all->table->default_spec;
    *out = OUTSIDE;
    if (file->spec && file->spec->id == spec->id) {
        SCRATCH(work);
        slice key;
        TRY(partition_key(&work, all->table, file, &key, err));
        *out = map_find(&all->partitions, key) ? INSIDE : OUTSIDE;
        return OK;
    }
    for (size_t i = 0; i < all->partitions.entries.count && *out != INSIDE; i++) {
        placement here = INSIDE;
        for (size_t k = 0; k < spec->field_count && here != OUTSIDE; k++) {
            placement by_field = place_by_field(all->table->current_schema, &spec->fields[k],
                                                all->partitions.entries.items[i].value, file);
            here = by_field < here ? by_field : here;
        }
        *out = here > *out ? here : *out;
    }
    return OK;
}

static status touches_partitions(const void *context, const table_file *file, bool *out,
                                 error *err) {
    placement found = OUTSIDE;
    TRY(place(context, file, &found, err));
    *out = found != OUTSIDE;
    return OK;
}

static status list_partitions(snapshot_change *change, replaced_partitions *out, error *err) {
    for (size_t i = 0; i < change->added.count; i++) {
        file_group *group = &change->added.items[i];
        if (group->spec->id != out->table->default_spec->id)
            return FAIL(err, ERR_FENCED,
                        "the table's partitioning has changed since the files were written; "
                        "nothing was changed, so run this again");
        for (size_t k = 0; k < group->entries.count; k++) {
            data_file *file = &group->entries.items[k].file;
            slice key;
            TRY(partition_key(change->scope, out->table,
                              &(table_file){.file = file, .spec = group->spec}, &key, err));
            map_entry *entry = map_insert(change->scope, &out->partitions, key);
            TRY_ALLOC(entry, err);
            entry->value = file;
        }
    }
    return OK;
}

static status find_replaced(arena *scope, const commit_base *base, const replaced_partitions *all,
                            table_files *out, error *err) {
    live_files live;
    manifest_detail detail = base->metadata->spec_count > 1 ? MANIFEST_WHOLE : MANIFEST_NO_STATS;
    TRY(live_files_load(scope, &base->source, base->metadata, base->parent, NULL, detail, &live,
                        err));
    for (size_t i = 0; i < live.files.count; i++) {
        placement found = OUTSIDE;
        TRY(place(all, &live.files.items[i], &found, err));
        if (found == UNPROVEN)
            return FAIL(err, ERR_UNSUPPORTED,
                        "%s was written under an older partitioning, and may hold rows both inside "
                        "and outside the partitions to replace; first remove those inside with "
                        "'icefence delete --where', and then add the new rows without replacing",
                        live.files.items[i].where.uri);
        if (found == INSIDE)
            TRY_ALLOC(table_files_add(scope, out, &live.files.items[i]), err);
    }
    return OK;
}

status overwrite_partitions(partition_overwrite *overwrite, snapshot_commit *commit,
                            commit_plan *plan, error *err) {
    const commit_base *base = &commit->base;
    arena *scope = plan->change.scope;
    int64_t head_id = base->parent ? base->parent->id : ABSENT;
    if (!overwrite->has_read)
        overwrite->read_snapshot_id = head_id;
    overwrite->has_read = true;
    overwrite->report = (removal_report){.parent_id = head_id};

    replaced_partitions *all = NEW(scope, replaced_partitions);
    TRY_ALLOC(all, err);
    all->table = base->metadata;
    TRY(list_partitions(&plan->change, all, err));
    overwrite->partitions = (int64_t)all->partitions.entries.count;
    if (overwrite->partitions > 0) {
        table_files replaced = {0};
        if (base->parent)
            TRY(find_replaced(scope, base, all, &replaced, err));
        TRY(change_remove_data(&plan->change, base, &replaced, &overwrite->report, err));
        TRY_ALLOC(pairs_add(scope, &plan->change.summary, "replace-partitions", "true") &&
                      (plan->read = NEW(scope, read_set)),
                  err);
        *plan->read = (read_set){.snapshot_id = overwrite->read_snapshot_id,
                                 .sequence_number = ABSENT,
                                 .overlaps = touches_partitions,
                                 .context = all};
    }
    if (overwrite->dry_run)
        *plan = (commit_plan){.change = change_make(scope, base)};
    return OK;
}
