/* Parses an Avro schema's JSON into a tree of types, and keeps the field ids. A named type can be
 * used only once it is complete, so a recursive schema is refused. */
#include "iceberg/manifest/avro.h"

#include "base/map.h"

typedef struct {
    arena *scope;
    map named; /* by the last part of the name; a type is added once it is complete */
    error *err;
} schema_parser;

static const char *const kind_names[] = {"null",   "boolean", "int",    "long",  "float",
                                         "double", "bytes",   "string", "fixed", "enum",
                                         "record", "array",   "map"};

static status parse_type(schema_parser *parser, const json *node, avro_type **out);

static slice short_name(const char *name) {
    const char *dot = strrchr(name, '.');
    return slice_of(dot ? dot + 1 : name);
}

static status add_child(schema_parser *parser, avro_type *parent, const json *node) {
    avro_field *child = &parent->fields[parent->count++];
    child->id = AVRO_NO_ID;
    if (parent->kind == AVRO_RECORD) {
        TRY(json_get_text(node, "name", JSON_REQUIRED, &child->name, parser->err));
        TRY(json_get_int32(node, "field-id", JSON_OPTIONAL, &child->id, parser->err));
        node = json_get(node, "type");
    }
    TRY(parse_type(parser, node, &child->type));
    if (parent->kind == AVRO_UNION && child->type->kind == AVRO_UNION)
        return FAIL(parser->err, ERR_MALFORMED, "a union holds a union");
    if (child->type->height >= AVRO_MOST_DEPTH)
        return FAIL(parser->err, ERR_LIMIT, "types nest deeper than %d levels", AVRO_MOST_DEPTH);
    if (parent->height <= child->type->height)
        parent->height = child->type->height + 1;
    return OK;
}

static status add_children(schema_parser *parser, avro_type *parent, const json *list) {
    TRY_ALLOC(parent->fields = NEW_ARRAY(parser->scope, avro_field, json_count(list)), parser->err);
    JSON_EACH (child, list)
        TRY(add_child(parser, parent, child));
    return OK;
}

static status parse_members(schema_parser *parser, const json *node, avro_type *type) {
    json *fields = NULL;
    switch (type->kind) {
    case AVRO_FIXED:
        return json_get_int32(node, "size", JSON_REQUIRED, &type->size, parser->err);
    case AVRO_RECORD:
        TRY(json_get_array(node, "fields", JSON_REQUIRED, &fields, parser->err));
        return add_children(parser, type, fields);
    case AVRO_ARRAY:
    case AVRO_MAP:
        TRY_ALLOC(type->fields = NEW(parser->scope, avro_field), parser->err);
        return add_child(parser, type, json_get(node, type->kind == AVRO_MAP ? "values" : "items"));
    default:
        return OK;
    }
}

static status parse_type(schema_parser *parser, const json *node, avro_type **out) {
    const json *inner = json_is(node, JSON_OBJECT) ? json_get(node, "type") : node;
    const char *name = json_text(inner);
    if (!name && inner && inner != node)
        return parse_type(parser, inner, out);
    if (!name && !json_is(node, JSON_ARRAY))
        return FAIL(parser->err, ERR_MALFORMED, "a type is missing");

    avro_kind kind = name ? AVRO_NULL : AVRO_UNION;
    while (kind < AVRO_UNION && !text_equal(name, kind_names[kind]))
        kind++;
    if (name && kind == AVRO_UNION) {
        const map_entry *known = map_find(&parser->named, short_name(name));
        if (!known)
            return FAIL(parser->err, ERR_MALFORMED, "the type %s is unknown or recursive", name);
        *out = known->value;
        return OK;
    }

    avro_type *type = *out = NEW(parser->scope, avro_type);
    TRY_ALLOC(type, parser->err);
    type->kind = kind;
    if (kind == AVRO_UNION)
        return add_children(parser, type, node);
    type->logical = json_text(json_get(node, "logicalType"));
    TRY(parse_members(parser, node, type));
    const char *own_name = json_text(json_get(node, "name"));
    if (own_name) {
        map_entry *entry = map_insert(parser->scope, &parser->named, short_name(own_name));
        TRY_ALLOC(entry, parser->err);
        entry->value = type;
    }
    return OK;
}

status avro_schema_parse(arena *scope, slice text, avro_type **out, error *err) {
    if (text.size > AVRO_MOST_SCHEMA_BYTES)
        return FAIL(err, ERR_LIMIT, "it is over the size limit of %d bytes",
                    AVRO_MOST_SCHEMA_BYTES);
    json *root = NULL;
    TRY(json_parse(scope, text, &root, err));
    schema_parser parser = {.scope = scope, .err = err};
    return parse_type(&parser, root, out);
}

avro_type *avro_present(avro_type *type) {
    for (size_t i = 0; type->kind == AVRO_UNION && i < type->count; i++)
        if (type->fields[i].type->kind != AVRO_NULL)
            return type->fields[i].type;
    return type;
}
