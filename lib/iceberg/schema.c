/* Parses and writes types recursively. A list's element and a map's key and value are held as
 * fields, like a struct's, so one walk serves all nested types. */
#include "iceberg/schema.h"

#include <stdio.h>
#include <strings.h>

enum {
    MOST_DECIMAL_DIGITS = 38
};

static const char *const kind_names[] = {[TYPE_BOOLEAN] = "boolean",
                                         [TYPE_INT] = "int",
                                         [TYPE_LONG] = "long",
                                         [TYPE_FLOAT] = "float",
                                         [TYPE_DOUBLE] = "double",
                                         [TYPE_DECIMAL] = "decimal",
                                         [TYPE_DATE] = "date",
                                         [TYPE_TIME] = "time",
                                         [TYPE_TIMESTAMP] = "timestamp",
                                         [TYPE_TIMESTAMPTZ] = "timestamptz",
                                         [TYPE_STRING] = "string",
                                         [TYPE_UUID] = "uuid",
                                         [TYPE_FIXED] = "fixed",
                                         [TYPE_BINARY] = "binary",
                                         [TYPE_TIMESTAMP_NS] = "timestamp_ns",
                                         [TYPE_TIMESTAMPTZ_NS] = "timestamptz_ns",
                                         [TYPE_UNKNOWN] = "unknown",
                                         [TYPE_VARIANT] = "variant",
                                         [TYPE_GEOMETRY] = "geometry",
                                         [TYPE_GEOGRAPHY] = "geography",
                                         [TYPE_STRUCT] = "struct",
                                         [TYPE_LIST] = "list",
                                         [TYPE_MAP] = "map"};

/* The JSON members that describe the children of lists and maps. */
typedef struct {
    const char *name;
    const char *id;
    const char *required; /* NULL where it always is */
} child_members;

static const child_members list_children[] = {{"element", "element-id", "element-required"}};
static const child_members map_children[] = {{"key", "key-id", NULL},
                                             {"value", "value-id", "value-required"}};

static bool read_number(slice digits, int32_t least, int32_t most, int32_t *number) {
    int64_t value = 0;
    if (!slice_to_int64(slice_trim(digits), &value) || value < least || value > most)
        return false;
    *number = (int32_t)value;
    return true;
}

/* `rest` follows the type's name: nothing, or parameters in brackets. */
static bool read_parameters(const char *rest, data_type *out, slice *inside) {
    size_t size = strlen(rest);
    const char *brackets = out->kind == TYPE_FIXED ? "[]" : "()";
    if (size == 0)
        return out->kind != TYPE_FIXED && out->kind != TYPE_DECIMAL;
    if (size < 2 || rest[0] != brackets[0] || rest[size - 1] != brackets[1])
        return false;
    *inside = (slice){rest + 1, size - 2};
    if (out->kind == TYPE_FIXED)
        return read_number(*inside, 0, INT32_MAX, &out->length);
    if (out->kind != TYPE_DECIMAL)
        return out->kind == TYPE_GEOMETRY || out->kind == TYPE_GEOGRAPHY;
    const char *comma = memchr(inside->data, ',', inside->size);
    size_t before = comma ? (size_t)(comma - inside->data) : 0;
    return comma &&
           read_number((slice){inside->data, before}, 1, MOST_DECIMAL_DIGITS, &out->precision) &&
           read_number((slice){comma + 1, inside->size - before - 1}, 0, MOST_DECIMAL_DIGITS,
                       &out->scale);
}

static status parse_primitive(arena *scope, const char *text, data_type *out, error *err) {
    size_t size = strcspn(text, "([");
    for (type_kind kind = 0; kind < TYPE_STRUCT; kind++) {
        if (strlen(kind_names[kind]) != size || strncasecmp(text, kind_names[kind], size) != 0)
            continue;
        out->kind = kind;
        slice inside = {0};
        if (!read_parameters(text + size, out, &inside))
            break;
        if (inside.size && (kind == TYPE_GEOMETRY || kind == TYPE_GEOGRAPHY))
            TRY_ALLOC(out->parameters = slice_copy(scope, inside), err);
        return OK;
    }
    return FAIL(err, ERR_MALFORMED, "'%s' is not an Iceberg type", text);
}

static status parse_field(arena *scope, const json *node, schema_field *field, error *err) {
    TRY(json_get_text(node, "name", JSON_REQUIRED, &field->name, err));
    TRY_IN(json_get_int32(node, "id", JSON_REQUIRED, &field->id, err), err, "field '%s'",
           field->name);
    TRY_IN(json_get_bool(node, "required", JSON_REQUIRED, &field->required, err), err, "field '%s'",
           field->name);
    TRY_IN(type_parse(scope, json_get(node, "type"), &field->type, err), err, "field '%s'",
           field->name);
    field->doc = json_text(json_get(node, "doc"));
    field->initial_default = json_get(node, "initial-default");
    field->write_default = json_get(node, "write-default");
    return OK;
}

static status parse_struct(arena *scope, const json *node, data_type *out, error *err) {
    json *fields = NULL;
    TRY(json_get_array(node, "fields", JSON_REQUIRED, &fields, err));
    *out = (data_type){.kind = TYPE_STRUCT};
    TRY_ALLOC(out->fields = NEW_ARRAY(scope, schema_field, json_count(fields)), err);
    JSON_EACH (field, fields)
        TRY(parse_field(scope, field, &out->fields[out->field_count++], err));
    return OK;
}

static status parse_collection(arena *scope, const json *node, type_kind kind, data_type *out,
                               error *err) {
    *out = (data_type){.kind = kind, .field_count = kind == TYPE_LIST ? 1 : 2};
    TRY_ALLOC(out->fields = NEW_ARRAY(scope, schema_field, out->field_count), err);
    for (size_t i = 0; i < out->field_count; i++) {
        const child_members *members = kind == TYPE_LIST ? list_children : &map_children[i];
        schema_field *field = &out->fields[i];
        field->name = members->name;
        field->required = true;
        TRY(json_get_int32(node, members->id, JSON_REQUIRED, &field->id, err));
        if (members->required)
            TRY(json_get_bool(node, members->required, JSON_REQUIRED, &field->required, err));
        TRY(type_parse(scope, json_get(node, members->name), &field->type, err));
    }
    return OK;
}

status type_parse(arena *scope, const json *node, data_type *out, error *err) {
    *out = (data_type){0};
    if (json_text(node))
        return parse_primitive(scope, json_text(node), out, err);
    const char *kind = json_text(json_get(node, "type"));
    if (text_equal(kind, "struct"))
        return parse_struct(scope, node, out, err);
    if (text_equal(kind, "list"))
        return parse_collection(scope, node, TYPE_LIST, out, err);
    if (text_equal(kind, "map"))
        return parse_collection(scope, node, TYPE_MAP, out, err);
    return FAIL(err, ERR_MALFORMED, "a type is missing, or is not a name, struct, list or map");
}

status schema_parse(arena *scope, const json *node, schema *out, error *err) {
    *out = (schema){.source = node};
    json *identifiers = NULL;
    TRY(json_get_int32(node, "schema-id", JSON_OPTIONAL, &out->id, err));
    TRY(json_get_array(node, "identifier-field-ids", JSON_OPTIONAL, &identifiers, err));
    TRY_ALLOC(out->identifier_ids = NEW_ARRAY(scope, int32_t, json_count(identifiers)), err);
    JSON_EACH (id, identifiers) {
        if (id->type != JSON_INTEGER || id->integer < 0 || id->integer > INT32_MAX)
            return FAIL(err, ERR_MALFORMED, "'identifier-field-ids' holds something but field ids");
        out->identifier_ids[out->identifier_count++] = (int32_t)id->integer;
    }
    return parse_struct(scope, node, &out->columns, err);
}

type_text type_name(const data_type *type) {
    type_text name;
    if (type->kind == TYPE_DECIMAL)
        snprintf(name.text, sizeof name.text, "decimal(%d, %d)", type->precision, type->scale);
    else if (type->kind == TYPE_FIXED)
        snprintf(name.text, sizeof name.text, "fixed[%d]", type->length);
    else
        snprintf(name.text, sizeof name.text, "%s", kind_names[type->kind]);
    return name;
}

static json *field_to_json(arena *scope, const schema_field *field) {
    json *node = json_new(scope, JSON_OBJECT);
    bool built = json_set(node, "id", json_new_int(scope, field->id)) &&
                 json_set(node, "name", json_new_text(scope, field->name)) &&
                 json_set(node, "required", json_new_bool(scope, field->required)) &&
                 json_set(node, "type", type_to_json(scope, &field->type)) &&
                 (!field->doc || json_set(node, "doc", json_new_text(scope, field->doc))) &&
                 (!field->initial_default ||
                  json_set(node, "initial-default", json_clone(scope, field->initial_default))) &&
                 (!field->write_default ||
                  json_set(node, "write-default", json_clone(scope, field->write_default)));
    return built ? node : NULL;
}

static bool add_child(arena *scope, json *node, const data_type *type, size_t index) {
    const schema_field *field = &type->fields[index];
    if (type->kind == TYPE_STRUCT)
        return json_push(json_get(node, "fields"), field_to_json(scope, field));
    const child_members *members = type->kind == TYPE_LIST ? list_children : &map_children[index];
    return json_set(node, members->id, json_new_int(scope, field->id)) &&
           json_set(node, members->name, type_to_json(scope, &field->type)) &&
           (!members->required ||
            json_set(node, members->required, json_new_bool(scope, field->required)));
}

json *type_to_json(arena *scope, const data_type *type) {
    if (type->parameters)
        return json_new_text(
            scope, text_format(scope, "%s(%s)", kind_names[type->kind], type->parameters));
    if (!type_is_nested(type))
        return json_new_text(scope, text_copy(scope, type_name(type).text));
    json *node = json_new(scope, JSON_OBJECT);
    bool built =
        json_set(node, "type", json_new_text(scope, kind_names[type->kind])) &&
        (type->kind != TYPE_STRUCT || json_set(node, "fields", json_new(scope, JSON_ARRAY)));
    for (size_t i = 0; built && i < type->field_count; i++)
        built = add_child(scope, node, type, i);
    return built ? node : NULL;
}

json *schema_to_json(arena *scope, const schema *in) {
    json *node = type_to_json(scope, &in->columns);
    json *identifiers = json_new(scope, JSON_ARRAY);
    bool built = json_set(node, "schema-id", json_new_int(scope, in->id)) &&
                 (in->identifier_count == 0 || json_set(node, "identifier-field-ids", identifiers));
    for (size_t i = 0; built && i < in->identifier_count; i++)
        built = json_push(identifiers, json_new_int(scope, in->identifier_ids[i]));
    return built ? node : NULL;
}

bool type_equal(const data_type *a, const data_type *b) {
    if (a->kind != b->kind || a->precision != b->precision || a->scale != b->scale ||
        a->length != b->length || !text_equal(a->parameters, b->parameters) ||
        a->field_count != b->field_count)
        return false;
    for (size_t i = 0; i < a->field_count; i++) {
        const schema_field *x = &a->fields[i], *y = &b->fields[i];
        if (x->id != y->id || x->required != y->required || !text_equal(x->name, y->name) ||
            !type_equal(&x->type, &y->type))
            return false;
    }
    return true;
}

const schema_field *type_find_id(const data_type *parent, int32_t id) {
    const schema_field *found = type_child_by_id(parent, id);
    for (size_t i = 0; !found && i < parent->field_count; i++)
        found = type_find_id(&parent->fields[i].type, id);
    return found;
}

const schema_field *type_child_by_id(const data_type *parent, int32_t id) {
    /* Ids mostly rise with the position, so a wide table is seldom searched field by field. */
    for (size_t low = 0, high = parent->field_count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (parent->fields[middle].id == id)
            return &parent->fields[middle];
        if (parent->fields[middle].id < id)
            low = middle + 1;
        else
            high = middle;
    }
    for (size_t i = 0; i < parent->field_count; i++)
        if (parent->fields[i].id == id)
            return &parent->fields[i];
    return NULL;
}

const schema_field *type_child_by_name(const data_type *parent, const char *name) {
    for (size_t i = 0; i < parent->field_count; i++)
        if (text_equal(parent->fields[i].name, name))
            return &parent->fields[i];
    return NULL;
}
