/* A recursive-descent parser. A table gives the types without parameters, and each family with
 * parameters has a function. */
#include "clickhouse/column_list.h"

#include "iceberg/definition.h"

enum {
    MOST_DECIMAL_DIGITS = 38,
    UINT64_DIGITS = 20,
    MICROSECOND_PLACES = 6,
};

typedef VECTOR(schema_field) field_list;

/* With `any_parameters`, what follows in brackets makes no difference: a zone, an Enum's values. */
static const struct {
    const char *name;
    type_kind kind;
    bool any_parameters;
} plain_types[] = {
    {"Bool", TYPE_BOOLEAN, false},        {"Int8", TYPE_INT, false},
    {"Int16", TYPE_INT, false},           {"Int32", TYPE_INT, false},
    {"UInt8", TYPE_INT, false},           {"UInt16", TYPE_INT, false},
    {"Integer", TYPE_INT, false},         {"Int64", TYPE_LONG, false},
    {"UInt32", TYPE_LONG, false},         {"BigInt", TYPE_LONG, false},
    {"Float32", TYPE_FLOAT, false},       {"BFloat16", TYPE_FLOAT, false},
    {"Float64", TYPE_DOUBLE, false},      {"Date32", TYPE_DATE, false},
    {"IPv4", TYPE_STRING, false},         {"IPv6", TYPE_STRING, false},
    {"Enum", TYPE_STRING, true},          {"Enum8", TYPE_STRING, true},
    {"Enum16", TYPE_STRING, true},        {"VarChar", TYPE_STRING, true},
    {"DateTime", TYPE_TIMESTAMPTZ, true},
};

static const struct {
    const char *name;
    int32_t precision;
} sized_decimals[] = {{"Decimal32", 9}, {"Decimal64", 18}, {"Decimal128", 38}};

static status refuse_type(const token_reader *in, const char *name) {
    return FAIL(in->err, ERR_UNSUPPORTED,
                "Iceberg has no type that holds %.60s; give the column another, such as String",
                name);
}

/* Moves to the next comma or closing bracket that is not inside other brackets. */
static void skip_argument(token_reader *in) {
    for (size_t open = 0; in->next->kind != TOKEN_END; in->next++) {
        if (open == 0 && (token_is(in->next, ",") || token_is(in->next, ")")))
            return;
        open += token_is(in->next, "(");
        open -= token_is(in->next, ")");
    }
}

static status skip_arguments(token_reader *in) {
    do
        skip_argument(in);
    while (token_accept(in, ","));
    return token_expect(in, ")");
}

/* `precision` is 0 if it comes first in the brackets. */
static status read_decimal(token_reader *in, int32_t precision, data_type *out) {
    *out = (data_type){.kind = TYPE_DECIMAL, .precision = precision};
    TRY(token_expect(in, "("));
    if (precision == 0)
        TRY(token_number(in, 1, INT32_MAX, &out->precision));
    if (out->precision > MOST_DECIMAL_DIGITS)
        return refuse_type(in, "a Decimal of more than 38 digits");
    if (precision > 0 || token_accept(in, ","))
        TRY(token_number(in, 0, out->precision, &out->scale));
    return token_expect(in, ")");
}

static status read_places(token_reader *in, int32_t *places) {
    if (!token_accept(in, "("))
        return OK;
    TRY(token_number(in, 0, 9, places));
    return skip_arguments(in);
}

static status read_length(token_reader *in, data_type *out) {
    *out = (data_type){.kind = TYPE_FIXED};
    bool square = token_accept(in, "[");
    TRY(square ? OK : token_expect(in, "("));
    TRY(token_number(in, 1, INT32_MAX, &out->length));
    return token_expect(in, square ? "]" : ")");
}

/* `name` has been read. */
static status read_primitive(token_reader *in, const filter_token *name, data_type *out) {
    for (size_t i = 0; i < COUNT_OF(plain_types); i++) {
        if (!token_is(name, plain_types[i].name))
            continue;
        out->kind = plain_types[i].kind;
        return plain_types[i].any_parameters && token_accept(in, "(") ? skip_arguments(in) : OK;
    }
    for (size_t i = 0; i < COUNT_OF(sized_decimals); i++)
        if (token_is(name, sized_decimals[i].name))
            return read_decimal(in, sized_decimals[i].precision, out);
    if (token_is(name, "Decimal"))
        return read_decimal(in, 0, out);
    if (token_is(name, "UInt64")) { /* a long holds only half of its values */
        *out = (data_type){.kind = TYPE_DECIMAL, .precision = UINT64_DIGITS};
        return OK;
    }
    if (token_is(name, "FixedString") || token_is(name, "fixed"))
        return read_length(in, out);
    if (token_is(name, "DateTime64") || token_is(name, "Time64")) {
        int32_t places = 0;
        TRY(read_places(in, &places));
        bool in_nanos = places > MICROSECOND_PLACES, is_time = token_is(name, "Time64");
        out->kind = is_time ? TYPE_TIME : in_nanos ? TYPE_TIMESTAMPTZ_NS : TYPE_TIMESTAMPTZ;
        return is_time && in_nanos ? refuse_type(in, "a Time64 with more than 6 places") : OK;
    }
    json *text = json_new_text(in->scope, name->text.data);
    TRY_ALLOC(text, in->err);
    if (type_parse(in->scope, text, out, in->err) != OK || out->kind >= TYPE_UNKNOWN)
        return refuse_type(in, name->text.data);
    return OK;
}

static status read_type(token_reader *in, schema_field *out);

static status push_field(token_reader *in, field_list *fields, const char *name,
                         schema_field **out) {
    TRY_ALLOC(name && (*out = VECTOR_PUSH(in->scope, fields)), in->err);
    (*out)->name = name;
    return OK;
}

static data_type nested(type_kind kind, const field_list *fields) {
    return (data_type){.kind = kind, .fields = fields->items, .field_count = fields->count};
}

/* Elements without names are called _1, _2 and so on, as in Spark. */
static status read_tuple(token_reader *in, data_type *out) {
    field_list fields = {0};
    do {
        const char *name = text_format(in->scope, "_%zu", fields.count + 1);
        schema_field *field = NULL;
        if (in->next->kind != TOKEN_END && in->next[1].kind == TOKEN_WORD)
            TRY(token_name(in, "a name", &name));
        TRY(push_field(in, &fields, name, &field));
        TRY(read_type(in, field));
    } while (token_next_item(in));
    *out = nested(TYPE_STRUCT, &fields);
    return OK;
}

static status read_list(token_reader *in, bool of_tuples, data_type *out) {
    field_list fields = {0};
    schema_field *element = NULL;
    TRY(push_field(in, &fields, "element", &element));
    *out = nested(TYPE_LIST, &fields);
    element->id = ABSENT;
    element->required = true;
    return of_tuples ? read_tuple(in, &element->type) : read_type(in, element);
}

static status read_map(token_reader *in, data_type *out) {
    field_list fields = {0};
    schema_field *part = NULL;
    TRY(push_field(in, &fields, "key", &part));
    TRY(read_type(in, part));
    if (!part->required)
        return FAIL(in->err, ERR_INVALID, "a map's key cannot be Nullable");
    TRY(token_expect(in, ","));
    TRY(push_field(in, &fields, "value", &part));
    *out = nested(TYPE_MAP, &fields);
    return read_type(in, part);
}

/* What is in the brackets of a type that holds other types. `*known` is false for any other. */
static status read_inner(token_reader *in, const filter_token *name, schema_field *out,
                         bool *known) {
    if (token_is(name, "Array") || token_is(name, "Nested"))
        return read_list(in, token_is(name, "Nested"), &out->type);
    if (token_is(name, "Tuple"))
        return read_tuple(in, &out->type);
    if (token_is(name, "Map"))
        return read_map(in, &out->type);
    if (token_is(name, "SimpleAggregateFunction")) {
        skip_argument(in);
        TRY(token_expect(in, ","));
    } else if (!token_is(name, "Nullable") && !token_is(name, "LowCardinality")) {
        *known = false;
        return OK;
    }
    TRY(read_type(in, out));
    out->required &= !token_is(name, "Nullable");
    return OK;
}

static status read_type(token_reader *in, schema_field *out) {
    if (in->next->kind != TOKEN_WORD)
        return token_expected(in, "a type");
    if (++in->depth > DEFINITION_MOST_DEPTH)
        return FAIL(in->err, ERR_LIMIT, "its type is nested more than %d deep",
                    DEFINITION_MOST_DEPTH);
    *out = (schema_field){.id = ABSENT, .name = out->name, .required = true};
    const filter_token *name = in->next++;
    if (token_is(in->next, "<"))
        return FAIL(in->err, ERR_INVALID,
                    "write a nested type as ClickHouse does: Array(T), Map(K, V) or Tuple(a T)");
    bool holds_types = token_accept(in, "(");
    if (holds_types)
        TRY(read_inner(in, name, out, &holds_types));
    in->depth--;
    if (holds_types)
        return token_expect(in, ")");
    in->next = name + 1;
    return read_primitive(in, name, &out->type);
}

void clickhouse_loosen_structs(schema_field *field) {
    for (size_t i = 0; i < field->type.field_count; i++) {
        field->type.fields[i].required &= field->required || field->type.kind != TYPE_STRUCT;
        clickhouse_loosen_structs(&field->type.fields[i]);
    }
}

status clickhouse_field_parse(arena *scope, const char *text, schema_field *out, error *err) {
    token_reader in;
    TRY(token_reader_open(scope, slice_of(text), &in, err));
    TRY(read_type(&in, out));
    clickhouse_loosen_structs(out);
    return in.next->kind == TOKEN_END ? OK : token_expected(&in, "the type's end");
}

status clickhouse_column_read(token_reader *in, schema_field *out, bool *not_null) {
    TRY(read_type(in, out));
    if ((*not_null = token_accept(in, "NOT")))
        TRY(token_expect(in, "NULL"));
    else if (token_accept(in, "NULL"))
        out->required = false;
    if (*not_null && !out->required)
        return FAIL(in->err, ERR_INVALID, "it is both Nullable and NOT NULL");
    clickhouse_loosen_structs(out);
    if (!token_accept(in, "COMMENT"))
        return OK;
    if (in->next->kind != TOKEN_STRING)
        return token_expected(in, "a quoted comment");
    out->doc = in->next++->text.data;
    return OK;
}

status clickhouse_columns_parse(arena *scope, const char *text, data_type *out, error *err) {
    token_reader in;
    field_list fields = {0};
    TRY(token_reader_open(scope, slice_of(text), &in, err));
    bool bracketed = token_accept(&in, "(");
    do {
        const char *name = NULL;
        schema_field *field = NULL;
        bool not_null = false;
        TRY(token_name(&in, "a column's name", &name));
        TRY(push_field(&in, &fields, name, &field));
        TRY_IN(clickhouse_column_read(&in, field, &not_null), err, "column '%.200s'", name);
    } while (token_next_item(&in));
    TRY(bracketed ? token_expect(&in, ")") : OK);
    *out = nested(TYPE_STRUCT, &fields);
    return token_end_list(&in);
}

/* The cells of a row of DESCRIBE. */
enum {
    CELL_NAME,
    CELL_TYPE,
    CELL_DEFAULT_KIND,
    CELL_DEFAULT,
    CELL_COMMENT,
};

static const char *cell(const clickhouse_result *rows, size_t row, size_t column) {
    const char *text = column < rows->column_count ? clickhouse_cell(rows, row, column) : NULL;
    return text ? text : "";
}

status clickhouse_describe(arena *scope, const clickhouse_server *server, const char *subject,
                           const data_type *overrides, data_type *out, error *err) {
    clickhouse_query query = {.sql = text_format(scope, "DESCRIBE TABLE %s", subject),
                              .repeatable = true};
    TRY_ALLOC(query.sql && pairs_add(scope, &query.settings, "describe_compact_output", "0") &&
                  pairs_add(scope, &query.settings, "describe_include_subcolumns", "0") &&
                  pairs_add(scope, &query.settings, "describe_include_virtual_columns", "0") &&
                  pairs_add(scope, &query.settings, "result_overflow_mode", "throw"),
              err);
    clickhouse_result rows;
    TRY(clickhouse_run(scope, server, &query, &rows, err));
    *out = (data_type){.kind = TYPE_STRUCT};
    TRY_ALLOC(out->fields = NEW_ARRAY(scope, schema_field, rows.row_count), err);
    for (size_t i = 0; i < rows.row_count; i++) {
        const char *name = cell(&rows, i, CELL_NAME), *kind = cell(&rows, i, CELL_DEFAULT_KIND);
        const schema_field *chosen = overrides ? type_child_by_name(overrides, name) : NULL;
        if (!chosen && (text_equal(kind, "ALIAS") || text_equal(kind, "EPHEMERAL")))
            continue;
        schema_field *field = &out->fields[out->field_count++];
        *field = chosen ? *chosen : (schema_field){.name = name};
        if (!chosen)
            TRY_IN(clickhouse_field_parse(scope, cell(&rows, i, CELL_TYPE), field, err), err,
                   "column '%.200s'", name);
        if (!field->doc && *cell(&rows, i, CELL_COMMENT))
            field->doc = cell(&rows, i, CELL_COMMENT);
    }
    for (size_t i = 0; overrides && i < overrides->field_count; i++)
        if (!type_child_by_name(out, overrides->fields[i].name))
            return FAIL(err, ERR_INVALID, "it has no column '%.200s'", overrides->fields[i].name);
    return OK;
}
