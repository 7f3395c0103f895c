/* Iceberg's types and schemas as trees of fields, read from and written to the JSON of table
 * metadata. */
#ifndef ICEFENCE_ICEBERG_SCHEMA_H
#define ICEFENCE_ICEBERG_SCHEMA_H

#include "json/json.h"

typedef enum {
    TYPE_BOOLEAN,
    TYPE_INT,
    TYPE_LONG,
    TYPE_FLOAT,
    TYPE_DOUBLE,
    TYPE_DECIMAL,
    TYPE_DATE,
    TYPE_TIME,
    TYPE_TIMESTAMP,
    TYPE_TIMESTAMPTZ,
    TYPE_STRING,
    TYPE_UUID,
    TYPE_FIXED,
    TYPE_BINARY,
    /* From format v3. */
    TYPE_TIMESTAMP_NS,
    TYPE_TIMESTAMPTZ_NS,
    TYPE_UNKNOWN,
    TYPE_VARIANT,
    TYPE_GEOMETRY,
    TYPE_GEOGRAPHY,
    /* Nested. */
    TYPE_STRUCT,
    TYPE_LIST,
    TYPE_MAP,
} type_kind;

typedef struct schema_field schema_field;

typedef struct {
    type_kind kind;
    int32_t precision;      /* decimal */
    int32_t scale;          /* decimal */
    int32_t length;         /* fixed */
    const char *parameters; /* geometry and geography: what is in the brackets, or NULL */
    /* A struct's fields; a list's "element"; a map's "key" and "value". */
    schema_field *fields;
    size_t field_count;
} data_type;

struct schema_field {
    int32_t id;
    const char *name;
    bool required;
    data_type type;
    const char *doc;             /* or NULL */
    const json *initial_default; /* or NULL */
    const json *write_default;   /* or NULL */
};

typedef struct {
    int32_t id;
    data_type columns; /* a struct */
    int32_t *identifier_ids;
    size_t identifier_count;
    const json *source; /* what it was parsed from, or NULL */
} schema;

static inline bool type_is_nested(const data_type *type) {
    return type->kind >= TYPE_STRUCT;
}

/* Checks the shape only, not that ids and names are unique. The result borrows from `node`. */
status schema_parse(arena *scope, const json *node, schema *out, error *err);
status type_parse(arena *scope, const json *node, data_type *out, error *err);

/* NULL when memory runs out. */
json *schema_to_json(arena *scope, const schema *in);
json *type_to_json(arena *scope, const data_type *type);

typedef struct {
    char text[64];
} type_text;

/* As in "decimal(9, 2)"; only "struct", "list" or "map" for a nested type. */
type_text type_name(const data_type *type);

/* Compares ids, names, requiredness and types at every depth; not docs or defaults. */
bool type_equal(const data_type *a, const data_type *b);

/* A field at any depth below `parent`, or NULL. */
const schema_field *type_find_id(const data_type *parent, int32_t id);

/* A direct child of `parent`, or NULL. */
const schema_field *type_child_by_id(const data_type *parent, int32_t id);
const schema_field *type_child_by_name(const data_type *parent, const char *name);

#endif
