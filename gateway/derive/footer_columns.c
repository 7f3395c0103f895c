/* Iceberg's rules for finding the table's fields in a file: by field id, or by the name mapping if
 * the file has no ids. A field that is not found is NULL, unless it has an implied value. */
#include "gateway/derive/footer_formats.h"

#include "base/map.h"
#include "clickhouse/faults.h"
#include "iceberg/name_mapping.h"

typedef struct {
    footer_edit *edit;
    stored_column *next;
    stored_column *end;
    bool by_id;
    error *err;
} column_walk;

/* Steps over what is below `column`, which has just been taken. */
static status skip_children(column_walk *walk, const stored_column *column) {
    for (size_t left = column->child_count; left > 0; left--) {
        if (walk->next == walk->end)
            return DAMAGED_FOOTER(walk->err);
        walk->next->path_changed = true;
        left += walk->next++->child_count;
    }
    return OK;
}

static status take_child(column_walk *walk, const stored_column *parent, stored_column **out) {
    if (walk->next == walk->end)
        return DAMAGED_FOOTER(walk->err);
    *out = walk->next++;
    (*out)->path_changed = parent->path_changed;
    return OK;
}

static status refuse_shape(const column_walk *walk, const schema_field *field) {
    return FAIL(walk->err, ERR_UNSUPPORTED, "its column for '%s' is not a %s", field->name,
                type_name(&field->type).text);
}

static status settle_missing(column_walk *walk, const schema_field *field, bool is_top) {
    footer_edit *edit = walk->edit;
    const implied_value *implied = NULL;
    for (size_t i = 0; i < edit->file->implied.count; i++)
        if (edit->file->implied.items[i].field_id == field->id)
            implied = &edit->file->implied.items[i];
    if (edit->file->is_delete)
        return OK;
    if (!implied || (!implied->value.data && !implied->is_unknown))
        return field->required
                   ? FAIL(walk->err, ERR_MALFORMED, "it lacks the required field '%s'", field->name)
                   : OK;
    if (!is_top || implied->is_unknown || edit->file->footer != FOOTER_OF_PARQUET)
        return fault_refuse(field->initial_default ? FAULT_INITIAL_DEFAULT : FAULT_PARTITION_COLUMN,
                            field->name, walk->err);
    constant_column *constant = VECTOR_PUSH(edit->work, &edit->constants);
    TRY_ALLOC(constant, walk->err);
    *constant = (constant_column){field, implied->value};
    return OK;
}

static status bind_field(column_walk *walk, stored_column *column, const schema_field *field,
                         const name_mapping *mapping, bool is_element);

/* ClickHouse may match names in any letter case, and takes a dot for the way into a struct. */
static status hide_if_mistakable(column_walk *walk, const map *names, stored_column *column) {
    arena *work = walk->edit->work;
    const char *name = text_lower(work, column->name);
    TRY_ALLOC(name, walk->err);
    if (map_find(names, (slice){name, strcspn(name, ".")}))
        TRY_ALLOC(
            (column->shown_name = slice_of(text_format(work, "_icefence_%td", walk->end - column)))
                .data,
            walk->err);
    return OK;
}

static status bind_struct(column_walk *walk, const stored_column *parent, const data_type *type,
                          const name_mapping *mapping) {
    arena *work = walk->edit->work;
    map ids = {0}, names = {0};
    for (size_t i = 0; i < type->field_count; i++) {
        schema_field *field = &type->fields[i];
        const char *name = text_lower(work, slice_of(field->name));
        map_entry *entry = map_insert(work, &ids, (slice){(const char *)&field->id, 4});
        TRY_ALLOC(name && entry && map_insert(work, &names, (slice){name, strcspn(name, ".")}),
                  walk->err);
        entry->value = field;
    }
    for (size_t i = 0; i < parent->child_count; i++) {
        stored_column *child = NULL;
        TRY(take_child(walk, parent, &child));
        const char *name = slice_copy(work, child->name);
        TRY_ALLOC(name, walk->err);
        const mapped_field *mapped = walk->by_id ? NULL : name_mapping_find(mapping, name);
        int32_t id = walk->by_id ? child->id : (int32_t)name_mapping_id(mapped);
        map_entry *entry = map_find(&ids, (slice){(const char *)&id, sizeof id});
        if (!entry) {
            child->path_changed = true;
            TRY(hide_if_mistakable(walk, &names, child));
            TRY(skip_children(walk, child));
            continue;
        }
        const schema_field *field = entry->value;
        if (!field) /* two of its columns claim to be this field */
            return fault_refuse(FAULT_COLUMN_NAMES, "it", walk->err);
        entry->value = NULL;
        child->shown_name = slice_of(field->name);
        child->path_changed |= !slice_equal(child->name, child->shown_name);
        TRY(bind_field(walk, child, field, name_mapping_children(mapped), false));
    }
    for (size_t i = 0; i < ids.entries.count; i++)
        if (ids.entries.items[i].value)
            TRY(settle_missing(walk, ids.entries.items[i].value,
                               parent == walk->edit->columns.items));
    return OK;
}

/* Parquet puts a repeated group between a list and its element, except in its older layouts. */
static bool is_list_wrapper(const stored_column *column) {
    slice name = column->name;
    size_t suffix = strlen("_tuple");
    return column->child_count == 1 && !slice_equal(name, slice_of("array")) &&
           (name.size < suffix || memcmp(name.data + name.size - suffix, "_tuple", suffix) != 0);
}

static status bind_collection(column_walk *walk, stored_column *column, const schema_field *field,
                              const name_mapping *mapping, bool is_element) {
    const data_type *type = &field->type;
    bool is_list = type->kind == TYPE_LIST;
    stored_column *child = column;
    bool is_own_element = is_list && column->repeated && !is_element;
    if (!is_own_element && walk->edit->file->footer == FOOTER_OF_PARQUET) {
        if (column->child_count != 1)
            return refuse_shape(walk, field);
        TRY(take_child(walk, column, &child));
        is_own_element = is_list && !is_list_wrapper(child);
        column = child;
    }
    if (!is_own_element && column->child_count != type->field_count)
        return refuse_shape(walk, field);
    for (size_t i = 0; i < type->field_count; i++) {
        if (!is_own_element)
            TRY(take_child(walk, column, &child));
        const mapped_field *mapped = name_mapping_find(mapping, type->fields[i].name);
        TRY(bind_field(walk, child, &type->fields[i], name_mapping_children(mapped), true));
    }
    return OK;
}

/* The table's schema bounds the depth of this recursion. */
static status bind_field(column_walk *walk, stored_column *column, const schema_field *field,
                         const name_mapping *mapping, bool is_element) {
    if (field->type.kind == TYPE_LIST || field->type.kind == TYPE_MAP)
        return bind_collection(walk, column, field, mapping, is_element);
    if (field->type.kind == TYPE_UUID && walk->edit->file->footer == FOOTER_OF_ORC)
        return fault_refuse(FAULT_ORC_UUID, field->name, walk->err);
    if (field->type.kind == TYPE_VARIANT)
        return skip_children(walk, column);
    if ((field->type.kind == TYPE_STRUCT) != (column->child_count > 0))
        return refuse_shape(walk, field);
    return column->child_count ? bind_struct(walk, column, &field->type, mapping) : OK;
}

status columns_rename(footer_edit *edit, error *err) {
    stored_column *root = edit->columns.items;
    if (edit->columns.count == 0)
        return DAMAGED_FOOTER(err);
    column_walk walk = {edit, root + 1, root + edit->columns.count, false, err};
    for (stored_column *column = root; column != walk.end; column++) {
        column->shown_name = column->name;
        walk.by_id |= column != root && column->id != ABSENT;
        if (column->child_count >= edit->columns.count)
            return DAMAGED_FOOTER(err);
    }
    if (!walk.by_id && !edit->shown->mapping)
        return FAIL(err, ERR_UNSUPPORTED,
                    "it has no field ids, and the table has no valid name mapping; set the "
                    "property " NAME_MAPPING_PROPERTY);
    TRY(bind_struct(&walk, root, &edit->shown->columns.columns, edit->shown->mapping));
    return walk.next == walk.end ? OK : DAMAGED_FOOTER(err);
}
