/* What a schema must satisfy beyond its shape, so that every engine can load it. */
#include "server/edit/actions.h"

#include <inttypes.h>

/* The ids above are reserved for metadata columns. */
enum {
    HIGHEST_FIELD_ID = INT32_MAX - 200
};

static slice id_key(const int32_t *id) {
    return (slice){(const char *)id, sizeof *id};
}

static status index_children(arena *scope, const data_type *parent, indexed_field place,
                             indexed_schema *out, error *err) {
    place.in_collection |= parent->kind != TYPE_STRUCT;
    for (size_t i = 0; i < parent->field_count; i++) {
        const schema_field *field = place.field = &parent->fields[i];
        if (out->by_id.entries.count == EDIT_MOST_FIELDS)
            return FAIL(err, ERR_LIMIT, "the schema has over %d fields", EDIT_MOST_FIELDS);
        map_entry *entry = map_insert(scope, &out->by_id, id_key(&field->id));
        indexed_field *indexed = NEW(scope, indexed_field);
        TRY_ALLOC(entry && indexed, err);
        if (entry->value)
            return FAIL(err, ERR_INVALID, "Invalid schema: the id %d is used twice", field->id);
        *indexed = place;
        entry->value = indexed;
        out->highest_id = field->id > out->highest_id ? field->id : out->highest_id;

        indexed_field below = place;
        below.under_optional |= !field->required;
        if (type_is_nested(&field->type))
            TRY(index_children(scope, &field->type, below, out, err));
    }
    return OK;
}

status schema_index(arena *scope, const json *node, indexed_schema *out, error *err) {
    *out = (indexed_schema){0};
    TRY_IN(schema_parse(scope, node, &out->parsed, err), err, "Invalid schema");
    return index_children(scope, &out->parsed.columns, (indexed_field){0}, out, err);
}

status schema_index_names(arena *scope, indexed_schema *index, error *err) {
    const data_type *columns = &index->parsed.columns;
    for (size_t i = columns->field_count; i-- > 0;) {
        map_entry *entry = map_insert(scope, &index->by_name, slice_of(columns->fields[i].name));
        TRY_ALLOC(entry, err);
        entry->value = &columns->fields[i];
    }
    return OK;
}

const indexed_field *schema_index_find(const indexed_schema *index, int64_t id) {
    int32_t narrow = (int32_t)id;
    const map_entry *entry = narrow == id ? map_find(&index->by_id, id_key(&narrow)) : NULL;
    return entry ? entry->value : NULL;
}

static bool default_suits(const json *value, type_kind kind) {
    if (!value)
        return true;
    switch (kind) {
    case TYPE_BOOLEAN:
        return value->type == JSON_BOOL;
    case TYPE_INT:
        return value->type == JSON_INTEGER && value->integer == (int32_t)value->integer;
    case TYPE_LONG:
        return value->type == JSON_INTEGER;
    case TYPE_FLOAT:
    case TYPE_DOUBLE:
        return value->type == JSON_INTEGER || value->type == JSON_NUMBER;
    case TYPE_LIST:
        return value->type == JSON_ARRAY;
    case TYPE_STRUCT:
    case TYPE_MAP:
        return value->type == JSON_OBJECT;
    case TYPE_UNKNOWN:
    case TYPE_VARIANT:
    case TYPE_GEOMETRY:
    case TYPE_GEOGRAPHY:
        return false;
    default:
        return value->type == JSON_STRING;
    }
}

static status check_field(const schema_field *field, int64_t format_version, error *err) {
    type_kind kind = field->type.kind;
    if (field->id < 0 || field->id > HIGHEST_FIELD_ID)
        return FAIL(err, ERR_INVALID, "the id %d is out of range", field->id);
    if (format_version < 3 && kind >= TYPE_TIMESTAMP_NS && kind <= TYPE_GEOGRAPHY)
        return FAIL(err, ERR_INVALID, "%s is not supported until v3", type_name(&field->type).text);
    if (format_version < 3 && field->initial_default)
        return FAIL(err, ERR_INVALID, "a non-null initial default is not supported until v3");
    if (kind == TYPE_UNKNOWN && field->required)
        return FAIL(err, ERR_INVALID, "a field of type unknown cannot be required");
    if (!default_suits(field->initial_default, kind) || !default_suits(field->write_default, kind))
        return FAIL(err, ERR_INVALID, "its default is not a %s", type_name(&field->type).text);
    return OK;
}

static status check_children(const data_type *parent, int64_t format_version, error *err) {
    SCRATCH(work);
    map names = {0};
    for (size_t i = 0; i < parent->field_count; i++) {
        const schema_field *field = &parent->fields[i];
        TRY_ALLOC(map_insert(&work, &names, slice_of(field->name)), err);
        if (names.entries.count == i)
            return FAIL(err, ERR_INVALID, "the name '%s' is used twice", field->name);
        TRY_IN(check_field(field, format_version, err), err, "field '%s'", field->name);
        TRY_IN(check_children(&field->type, format_version, err), err, "field '%s'", field->name);
    }
    return OK;
}

static status check_identifier(const indexed_schema *index, int32_t id, error *err) {
    const indexed_field *found = schema_index_find(index, id);
    if (!found)
        return FAIL(err, ERR_INVALID, "the identifier field %d does not exist", id);
    const data_type *type = &found->field->type;
    if (!found->field->required || found->in_collection || found->under_optional ||
        type_is_nested(type) || type->kind == TYPE_FLOAT || type->kind == TYPE_DOUBLE ||
        type->kind == TYPE_VARIANT)
        return FAIL(err, ERR_INVALID,
                    "the identifier field '%s' must be a required primitive other than float or "
                    "double, outside lists, maps and optional structs",
                    found->field->name);
    return OK;
}

status schema_check_rules(const indexed_schema *index, int64_t format_version, error *err) {
    const schema *parsed = &index->parsed;
    TRY_IN(check_children(&parsed->columns, format_version, err), err,
           "Invalid schema for v%" PRId64, format_version);
    for (size_t i = 0; i < parsed->identifier_count; i++)
        TRY_IN(check_identifier(index, parsed->identifier_ids[i], err), err, "Invalid schema");
    return OK;
}
