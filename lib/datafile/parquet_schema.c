/* Turns Parquet's schema into a tree of columns. The footer lists the schema's elements flat,
 * parents first, each with its number of children. Lists and maps are wrapped in extra groups,
 * which are removed here. Each leaf remembers its definition levels, by which Parquet says at what
 * depth a value is null. */
#include "datafile/parquet.h"

enum {
    REQUIRED,
    OPTIONAL,
    REPEATED
};

typedef enum {
    LOGICAL_NONE = 0,
    LOGICAL_STRING = 1,
    LOGICAL_MAP = 2,
    LOGICAL_LIST = 3,
    LOGICAL_ENUM = 4,
    LOGICAL_DECIMAL = 5,
    LOGICAL_DATE = 6,
    LOGICAL_TIME = 7,
    LOGICAL_TIMESTAMP = 8,
    LOGICAL_INTERVAL = 9,
    LOGICAL_INTEGER = 10,
    LOGICAL_NULL = 11,
    LOGICAL_JSON = 12,
    LOGICAL_BSON = 13,
    LOGICAL_UUID = 14,
    LOGICAL_FLOAT16 = 15,
    LOGICAL_VARIANT = 16,
    LOGICAL_GEOMETRY = 17,
    LOGICAL_GEOGRAPHY = 18,
} logical_kind;

enum {
    ANY = -2,
    MILLIS = 1,
    MICROS = 2,
    NANOS = 3,
    UUID_BYTES = 16
};

/* A logical type and its first two members: scale and precision; whether in UTC, and the unit; or
 * bits, and whether signed. */
typedef struct {
    int32_t kind;
    int32_t first;
    int32_t second;
} annotation;

/* By the older ConvertedType. */
static const annotation converted_types[] = {
    {LOGICAL_STRING, 0, 0},
    {LOGICAL_MAP, 0, 0},
    {LOGICAL_MAP, 0, 0},
    {LOGICAL_LIST, 0, 0},
    {LOGICAL_ENUM, 0, 0},
    {LOGICAL_DECIMAL, 0, 0},
    {LOGICAL_DATE, 0, 0},
    {LOGICAL_TIME, true, MILLIS},
    {LOGICAL_TIME, true, MICROS},
    {LOGICAL_TIMESTAMP, true, MILLIS},
    {LOGICAL_TIMESTAMP, true, MICROS},
    {LOGICAL_INTEGER, 8, false},
    {LOGICAL_INTEGER, 16, false},
    {LOGICAL_INTEGER, 32, false},
    {LOGICAL_INTEGER, 64, false},
    {LOGICAL_INTEGER, 8, true},
    {LOGICAL_INTEGER, 16, true},
    {LOGICAL_INTEGER, 32, true},
    {LOGICAL_INTEGER, 64, true},
    {LOGICAL_JSON, 0, 0},
    {LOGICAL_BSON, 0, 0},
    {LOGICAL_INTERVAL, 0, 0},
};

/* The first match counts. */
static const struct {
    int32_t physical;
    annotation logical;
    stored_type type;
    const char *label;
} known_types[] = {
    {PHYSICAL_BOOLEAN, {LOGICAL_NONE, ANY, ANY}, STORED_BOOLEAN, "boolean"},
    {PHYSICAL_INT32, {LOGICAL_NONE, ANY, ANY}, STORED_INT32, "int32"},
    {PHYSICAL_INT32, {LOGICAL_INTEGER, 32, false}, STORED_UINT32, "uint32"},
    {PHYSICAL_INT32, {LOGICAL_INTEGER, ANY, ANY}, STORED_INT32, "int32"},
    {PHYSICAL_INT64, {LOGICAL_NONE, ANY, ANY}, STORED_INT64, "int64"},
    {PHYSICAL_INT64, {LOGICAL_INTEGER, 64, true}, STORED_INT64, "int64"},
    {PHYSICAL_INT64, {LOGICAL_INTEGER, 64, false}, STORED_UINT64, "uint64"},
    {PHYSICAL_FLOAT, {LOGICAL_NONE, ANY, ANY}, STORED_FLOAT, "float"},
    {PHYSICAL_DOUBLE, {LOGICAL_NONE, ANY, ANY}, STORED_DOUBLE, "double"},
    {PHYSICAL_INT32, {LOGICAL_DECIMAL, ANY, ANY}, STORED_DECIMAL, "decimal"},
    {PHYSICAL_INT64, {LOGICAL_DECIMAL, ANY, ANY}, STORED_DECIMAL, "decimal"},
    {PHYSICAL_BYTES, {LOGICAL_DECIMAL, ANY, ANY}, STORED_DECIMAL, "decimal"},
    {PHYSICAL_FIXED, {LOGICAL_DECIMAL, ANY, ANY}, STORED_DECIMAL, "decimal"},
    {PHYSICAL_INT32, {LOGICAL_DATE, ANY, ANY}, STORED_DATE, "date"},
    {PHYSICAL_INT64, {LOGICAL_TIME, ANY, MICROS}, STORED_TIME_MICROS, "time(us)"},
    {PHYSICAL_INT64, {LOGICAL_TIMESTAMP, false, MILLIS}, STORED_LOCAL_MILLIS, "timestamp(ms)"},
    {PHYSICAL_INT64, {LOGICAL_TIMESTAMP, false, MICROS}, STORED_LOCAL_MICROS, "timestamp(us)"},
    {PHYSICAL_INT64, {LOGICAL_TIMESTAMP, false, NANOS}, STORED_LOCAL_NANOS, "timestamp(ns)"},
    {PHYSICAL_INT64, {LOGICAL_TIMESTAMP, true, MILLIS}, STORED_UTC_MILLIS, "timestamp(ms, UTC)"},
    {PHYSICAL_INT64, {LOGICAL_TIMESTAMP, true, MICROS}, STORED_UTC_MICROS, "timestamp(us, UTC)"},
    {PHYSICAL_INT64, {LOGICAL_TIMESTAMP, true, NANOS}, STORED_UTC_NANOS, "timestamp(ns, UTC)"},
    {PHYSICAL_INT96, {LOGICAL_NONE, ANY, ANY}, STORED_INT96, "int96"},
    {PHYSICAL_BYTES, {LOGICAL_STRING, ANY, ANY}, STORED_STRING, "string"},
    {PHYSICAL_BYTES, {LOGICAL_ENUM, ANY, ANY}, STORED_ENUM, "enum"},
    {PHYSICAL_BYTES, {LOGICAL_JSON, ANY, ANY}, STORED_ENUM, "json"},
    {PHYSICAL_BYTES, {LOGICAL_NONE, ANY, ANY}, STORED_BINARY, "binary"},
    {PHYSICAL_FIXED, {LOGICAL_NONE, ANY, ANY}, STORED_FIXED, "fixed"},
    {PHYSICAL_FIXED, {LOGICAL_UUID, ANY, ANY}, STORED_UUID, "uuid"},
    {PHYSICAL_GROUP, {LOGICAL_NONE, ANY, ANY}, STORED_STRUCT, "struct"},
    {PHYSICAL_GROUP, {LOGICAL_LIST, ANY, ANY}, STORED_LIST, "list"},
    {PHYSICAL_GROUP, {LOGICAL_MAP, ANY, ANY}, STORED_MAP, "map"},
    {ANY, {LOGICAL_TIME, ANY, MILLIS}, STORED_OTHER, "time(ms)"},
    {ANY, {LOGICAL_TIME, ANY, NANOS}, STORED_OTHER, "time(ns)"},
    {ANY, {LOGICAL_INTERVAL, ANY, ANY}, STORED_OTHER, "interval"},
    {ANY, {LOGICAL_NULL, ANY, ANY}, STORED_NULL, "null"},
    {ANY, {LOGICAL_BSON, ANY, ANY}, STORED_OTHER, "bson"},
    {ANY, {LOGICAL_FLOAT16, ANY, ANY}, STORED_OTHER, "float16"},
    {ANY, {LOGICAL_VARIANT, ANY, ANY}, STORED_OTHER, "variant"},
    {ANY, {LOGICAL_GEOMETRY, ANY, ANY}, STORED_OTHER, "geometry"},
    {ANY, {LOGICAL_GEOGRAPHY, ANY, ANY}, STORED_OTHER, "geography"},
    {ANY, {ANY, ANY, ANY}, STORED_OTHER, "an unknown type"},
};

typedef struct {
    slice name;
    int32_t physical;
    int32_t length;
    int32_t repetition;
    int32_t child_count;
    int32_t id;
    annotation logical;
} element;

static annotation read_logical_type(thrift *in) {
    annotation out = {0};
    THRIFT_EACH (kind, in) {
        out.kind = kind;
        bool has_unit = kind == LOGICAL_TIME || kind == LOGICAL_TIMESTAMP;
        bool has_numbers = has_unit || kind == LOGICAL_DECIMAL || kind == LOGICAL_INTEGER;
        THRIFT_EACH (id, in) {
            if (id == 1 && has_numbers)
                out.first = thrift_int32(in);
            else if (id == 2 && has_numbers)
                out.second = has_unit ? thrift_choice(in) : thrift_int32(in);
            else
                thrift_skip(in);
        }
    }
    return out;
}

static element read_element(thrift *in) {
    element out = {.name = {"", 0}, .physical = PHYSICAL_GROUP, .id = ABSENT};
    int32_t converted = ABSENT, scale = 0, precision = 0;
    int32_t *const numbers[] = {
        [1] = &out.physical, [2] = &out.length, [3] = &out.repetition, [5] = &out.child_count,
        [6] = &converted,    [7] = &scale,      [8] = &precision,      [9] = &out.id};
    THRIFT_EACH (id, in) {
        if (id == 4)
            out.name = thrift_bytes(in);
        else if (id == 10)
            out.logical = read_logical_type(in);
        else if (id > 0 && (size_t)id < COUNT_OF(numbers))
            *numbers[id] = thrift_int32(in);
        else
            thrift_skip(in);
    }
    if (out.logical.kind == LOGICAL_NONE && converted != ABSENT) {
        bool known = (size_t)converted < COUNT_OF(converted_types);
        out.logical = known ? converted_types[converted] : (annotation){.kind = ABSENT};
        if (out.logical.kind == LOGICAL_DECIMAL)
            out.logical = (annotation){LOGICAL_DECIMAL, scale, precision};
    }
    if (out.child_count > 0)
        out.physical = PHYSICAL_GROUP;
    return out;
}

static bool matches(int32_t pattern, int32_t value) {
    return pattern == ANY || pattern == value;
}

static void set_type(const element *from, file_column *column) {
    size_t i = 0;
    while (!matches(known_types[i].physical, from->physical) ||
           !matches(known_types[i].logical.kind, from->logical.kind) ||
           !matches(known_types[i].logical.first, from->logical.first) ||
           !matches(known_types[i].logical.second, from->logical.second))
        i++;
    column->type = known_types[i].type;
    column->label = known_types[i].label;
    column->length = from->physical == PHYSICAL_FIXED ? from->length : 0;
    if (column->type == STORED_DECIMAL) {
        column->scale = from->logical.first;
        column->precision = from->logical.second;
    }
}

typedef struct {
    arena *scope;
    arena *work;
    const element *next;
    const element *end;
    parquet_leaves *leaves;
} schema_walk;

/* Where a column stands. */
typedef struct {
    size_t depth;
    int32_t level;
    const parquet_optional *optionals;
} position;

static status add_leaf(schema_walk *walk, const element *from, position at, file_column *column,
                       error *err) {
    if (column->length < 0 || (column->type == STORED_UUID && column->length != UUID_BYTES))
        return FOOTER_DAMAGED(err, "a fixed column has a wrong length");
    parquet_leaf *leaf = VECTOR_PUSH(walk->work, walk->leaves);
    TRY_ALLOC(leaf, err);
    *leaf = (parquet_leaf){.column = column,
                           .physical = from->physical,
                           .full_level = at.level,
                           .optionals = at.optionals};
    TRY_ALLOC(leaf->level_counts = NEW_ARRAY(walk->work, int64_t, (size_t)at.level + 1), err);
    column->size = column->null_count = column->nan_count = 0;
    return OK;
}

/* Whether the repeated field in a list is only a wrapper around the element. Otherwise it is the
 * element itself. These are the backward-compatibility rules of Parquet's LogicalTypes.md. */
static bool wraps_element(const schema_walk *walk, const element *list, const element *repeated) {
    if (repeated->child_count != 1 || repeated + 1 == walk->end ||
        repeated[1].repetition == REPEATED)
        return false;
    slice name = repeated->name;
    size_t size = list->name.size;
    bool is_tuple = name.size > size && memcmp(name.data, list->name.data, size) == 0 &&
                    slice_equal((slice){name.data + size, name.size - size}, slice_of("_tuple"));
    return !is_tuple && !slice_equal(name, slice_of("array"));
}

static status build(schema_walk *walk, position at, file_column *column, error *err);
static status build_value(schema_walk *walk, const element *from, position at, file_column *column,
                          error *err);

static status start_column(const schema_walk *walk, const element *from, position at,
                           file_column *column, error *err) {
    TRY(footer_check_limit(at.depth, FOOTER_MOST_DEPTH, "levels of nesting", err));
    TRY(file_column_init(walk->scope, from->name, column, err));
    set_type(from, column);
    column->id = from->id < 0 ? ABSENT : from->id;
    /* Writers disagree about the root's repetition, which means nothing. */
    column->required =
        at.depth == 0 || from->repetition == REQUIRED || from->repetition == REPEATED;
    if (column->required)
        column->own_nulls = 0;
    return OK;
}

/* Makes the repeated field `from` the element of `list`. Such an element is never null. */
static status add_repeated_element(schema_walk *walk, const element *from, position at,
                                   file_column *list, error *err) {
    at.depth++;
    at.level++;
    list->child_count = 1;
    TRY_ALLOC(list->children = NEW(walk->scope, file_column), err);
    TRY(start_column(walk, from, at, list->children, err));
    return build_value(walk, from, at, list->children, err);
}

static status add_children(schema_walk *walk, const element *from, position at, file_column *column,
                           error *err) {
    if (from->child_count < 0 || from->child_count > walk->end - walk->next)
        return FOOTER_DAMAGED(err, "the schema is cut short");
    column->child_count = (size_t)from->child_count;
    TRY_ALLOC(column->children = NEW_ARRAY(walk->scope, file_column, column->child_count), err);
    at.depth++;
    for (size_t i = 0; i < column->child_count; i++)
        TRY(build(walk, at, &column->children[i], err));
    return OK;
}

static status build_value(schema_walk *walk, const element *from, position at, file_column *column,
                          error *err) {
    if (from->physical != PHYSICAL_GROUP)
        return add_leaf(walk, from, at, column, err);
    if (column->type != STORED_LIST && column->type != STORED_MAP)
        return add_children(walk, from, at, column, err);

    const element *repeated = walk->next;
    if (from->child_count != 1 || repeated == walk->end || repeated->repetition != REPEATED ||
        (column->type == STORED_MAP && repeated->child_count != 2)) {
        column->type = STORED_OTHER;
        column->label = "a malformed list or map";
        return add_children(walk, from, at, column, err);
    }
    walk->next++;
    if (column->type == STORED_LIST && !wraps_element(walk, from, repeated)) {
        column->layout = LIST_TWO_LEVEL;
        return add_repeated_element(walk, repeated, at, column, err);
    }
    at.level++;
    return add_children(walk, repeated, at, column, err);
}

/* Takes the next element of the schema, with everything under it. */
static status build(schema_walk *walk, position at, file_column *column, error *err) {
    if (walk->next == walk->end)
        return FOOTER_DAMAGED(err, "the schema is cut short");
    const element *from = walk->next++;
    TRY(start_column(walk, from, at, column, err));
    if (at.depth > 0 && from->repetition == REPEATED) {
        column->type = STORED_LIST;
        column->label = "list";
        column->layout = LIST_BARE;
        column->precision = column->scale = column->length = 0;
        TRY(add_repeated_element(walk, from, at, column, err));
        column->children->id = ABSENT; /* the one id is the list's */
        return OK;
    }
    if (!column->required) {
        parquet_optional *optional = NEW(walk->work, parquet_optional);
        TRY_ALLOC(optional, err);
        *optional = (parquet_optional){column, at.level++, at.optionals};
        at.optionals = optional;
    }
    return build_value(walk, from, at, column, err);
}

status parquet_schema_parse(arena *scope, arena *work, thrift *in, file_column *root,
                            parquet_leaves *leaves, error *err) {
    thrift_list list = thrift_enter_list(in);
    TRY(footer_check_limit(list.count ? list.count - 1 : 0, FOOTER_MOST_COLUMNS, "columns", err));
    element *elements = NEW_ARRAY(work, element, list.count);
    TRY_ALLOC(elements, err);
    while (thrift_next_element(in, &list))
        elements[list.taken - 1] = read_element(in);
    if (in->broken)
        return FOOTER_DAMAGED(err, "the schema does not parse");
    schema_walk walk = {scope, work, elements, elements + list.count, leaves};
    TRY(build(&walk, (position){0}, root, err));
    if (walk.next != walk.end)
        return FOOTER_DAMAGED(err, "the schema has elements left over");
    return OK;
}
