/* Each file's columns are merged by name into the schema so far. Field ids are assigned last, so
 * that they avoid those that the files bring. */
#include "ingest/schema_inference.h"

#include "base/map.h"
#include "datafile/type_fit.h"
#include "iceberg/definition.h"

typedef struct {
    arena *scope;
    int32_t format_version;
} inference;

/* TYPE_UNKNOWN marks a column in which the files so far had only nulls. */
static void widen(data_type *type, const data_type *other) {
    if (type->kind == TYPE_UNKNOWN)
        *type = *other;
    if ((type->kind == TYPE_INT && other->kind == TYPE_LONG) ||
        (type->kind == TYPE_FLOAT && other->kind == TYPE_DOUBLE))
        type->kind = other->kind;
    if (type->kind == TYPE_DECIMAL && other->scale == type->scale &&
        other->precision > type->precision)
        type->precision = other->precision;
}

static const char *field_name(const file_column *group, size_t index) {
    if (group->type == STORED_STRUCT)
        return group->children[index].name;
    return group->type == STORED_LIST ? "element" : index == 0 ? "key" : "value";
}

/* The field's position, or the field count. Files mostly list their columns alike. */
static size_t find_field(const data_type *parent, const char *name, size_t hint) {
    if (hint < parent->field_count && text_equal(parent->fields[hint].name, name))
        return hint;
    const schema_field *found = type_child_by_name(parent, name);
    return found ? (size_t)(found - parent->fields) : parent->field_count;
}

static status append_field(arena *scope, data_type *parent, size_t spare, schema_field field,
                           size_t *capacity, error *err) {
    TRY(footer_check_limit(parent->field_count + 1, FOOTER_MOST_COLUMNS, "columns", err));
    if (parent->field_count == *capacity) {
        schema_field *fields = NEW_ARRAY(scope, schema_field, *capacity += spare);
        TRY_ALLOC(fields, err);
        for (size_t i = 0; i < parent->field_count; i++)
            fields[i] = parent->fields[i];
        parent->fields = fields;
    }
    parent->fields[parent->field_count++] = field;
    return OK;
}

static status merge_children(const inference *with, const file_column *group, data_type *parent,
                             error *err);

static status merge_field(const inference *with, const file_column *column, const data_type *type,
                          schema_field *field, error *err) {
    if (field->id == ABSENT)
        field->id = column->id;
    widen(&field->type, type);
    if (type_is_nested(type) && type->kind == field->type.kind)
        return merge_children(with, column, &field->type, err);
    return OK;
}

static status merge_children(const inference *with, const file_column *group, data_type *parent,
                             error *err) {
    SCRATCH(work);
    size_t known = parent->field_count, capacity = known;
    bool *stays_required = NEW_ARRAY(&work, bool, known + group->child_count);
    TRY_ALLOC(stays_required, err);
    for (size_t i = 0; i < group->child_count; i++) {
        const file_column *column = &group->children[i];
        schema_field field = {.id = ABSENT, .name = field_name(group, i), .required = known == 0};
        TRY_IN(type_fit_infer(column, with->format_version, &field.type, err), err, "column '%s'",
               field.name);
        if (column->type == STORED_NULL)
            field.type.kind = TYPE_UNKNOWN;
        size_t at = find_field(parent, field.name, i);
        if (at == parent->field_count)
            TRY(append_field(with->scope, parent, group->child_count - i, field, &capacity, err));
        stays_required[at] = column->required || (group->type == STORED_MAP && i == 0);
        TRY_IN(merge_field(with, column, &field.type, &parent->fields[at], err), err, "column '%s'",
               field.name);
    }
    for (size_t i = 0; i < parent->field_count; i++)
        parent->fields[i].required &= stays_required[i];
    return OK;
}

status schema_inference_add(arena *scope, const footer *file, int32_t format_version, schema *out,
                            error *err) {
    out->columns.kind = TYPE_STRUCT;
    return merge_children(&(inference){scope, format_version}, &file->root, &out->columns, err);
}

static status collect_ids(arena *work, const data_type *parent, map *seen, int32_t *last,
                          error *err) {
    for (size_t i = 0; i < parent->field_count; i++) {
        schema_field *field = &parent->fields[i];
        if (field->id != ABSENT) {
            map_entry *entry =
                map_insert(work, seen, (slice){(const char *)&field->id, sizeof field->id});
            TRY_ALLOC(entry, err);
            if (entry->value)
                return FAIL(err, ERR_INVALID, "the files give field id %d to both '%s' and '%s'",
                            field->id, ((schema_field *)entry->value)->name, field->name);
            entry->value = field;
            *last = field->id > *last ? field->id : *last;
        }
        TRY(collect_ids(work, &field->type, seen, last, err));
    }
    return OK;
}

/* Few readers know Iceberg's `unknown`, so such a column gets the type that Parquet stores it as.
 */
static void settle_unknown_types(const data_type *parent) {
    for (size_t i = 0; i < parent->field_count; i++) {
        data_type *type = &parent->fields[i].type;
        if (type->kind == TYPE_UNKNOWN)
            type->kind = TYPE_INT;
        settle_unknown_types(type);
    }
}

status schema_inference_finish(schema *out, int32_t *last_column_id, error *err) {
    SCRATCH(work);
    map seen = {0};
    *last_column_id = 0;
    settle_unknown_types(&out->columns);
    TRY(collect_ids(&work, &out->columns, &seen, last_column_id, err));
    return type_assign_ids(&out->columns, last_column_id, err);
}
