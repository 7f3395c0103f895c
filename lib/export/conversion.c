/* ClickHouse's CAST wraps numbers, rounds decimals and turns what it cannot parse into NULL, all
 * without an error. So only the pairs of types below are converted, and where some values of a pair
 * do not fit, the SQL throws. Those checks are in the list of columns: in a WHERE, they could run
 * before the filters of the user's own SELECT.
 *
 * An optional column that the SELECT lacks is left out of the files, and reads as NULL. */
#include "export/conversion.h"

#include "clickhouse/column_list.h"
#include "clickhouse/statement.h"
#include "clickhouse/types.h"

#define KIND(kind) (1U << (kind))
#define INTEGERS (KIND(TYPE_INT) | KIND(TYPE_LONG))
#define TIMESTAMPS                                                                                 \
    (KIND(TYPE_TIMESTAMP) | KIND(TYPE_TIMESTAMPTZ) | KIND(TYPE_TIMESTAMP_NS) |                     \
     KIND(TYPE_TIMESTAMPTZ_NS))

/* By the table's type, the types that can be written to it. */
static const unsigned sources[TYPE_MAP + 1] = {
    [TYPE_BOOLEAN] = KIND(TYPE_BOOLEAN) | INTEGERS,
    [TYPE_INT] = INTEGERS | KIND(TYPE_DECIMAL),
    [TYPE_LONG] = INTEGERS | KIND(TYPE_DECIMAL),
    [TYPE_FLOAT] = INTEGERS | KIND(TYPE_FLOAT),
    [TYPE_DOUBLE] = INTEGERS | KIND(TYPE_FLOAT) | KIND(TYPE_DOUBLE),
    [TYPE_DECIMAL] = INTEGERS | KIND(TYPE_DECIMAL),
    [TYPE_DATE] = KIND(TYPE_DATE),
    [TYPE_TIME] = KIND(TYPE_TIME),
    [TYPE_TIMESTAMP] = TIMESTAMPS,
    [TYPE_TIMESTAMPTZ] = TIMESTAMPS,
    [TYPE_TIMESTAMP_NS] = TIMESTAMPS,
    [TYPE_TIMESTAMPTZ_NS] = TIMESTAMPS,
    [TYPE_STRING] = KIND(TYPE_STRING) | KIND(TYPE_FIXED) | KIND(TYPE_UUID),
    [TYPE_BINARY] = KIND(TYPE_STRING) | KIND(TYPE_FIXED),
    [TYPE_UUID] = KIND(TYPE_UUID),
    [TYPE_FIXED] = KIND(TYPE_FIXED),
    [TYPE_STRUCT] = KIND(TYPE_STRUCT),
    [TYPE_LIST] = KIND(TYPE_LIST),
    [TYPE_MAP] = KIND(TYPE_MAP),
};

/* One value on its way. `to` is a copy, from which the fields that `from` lacks are taken out. */
typedef struct {
    const char *path;
    const char *sql;
    const schema_field *from;
    schema_field *to;
} conversion;

static bool types_fit(const data_type *from, const data_type *to) {
    return sources[to->kind] & KIND(from->kind) && from->scale <= to->scale &&
           (to->kind != TYPE_FIXED || from->length == to->length);
}

static const char *type_literal(arena *scope, const conversion *each) {
    schema_field field = *each->to;
    field.required = each->from->required;
    buf out = buf_make(scope, KIB);
    clickhouse_type_literal(&out, &field);
    return out.failure == OK ? out.data : NULL;
}

/* `sql`, unless `fault` holds for the value. */
static const char *checked(arena *scope, const conversion *each, const char *sql, const char *fault,
                           const char *message) {
    return sql_format(scope, "if(throwIf(ifNull($s, 0), $q), defaultValueOfTypeName($s), $s)",
                      fault, text_format(scope, "column %s has %s", each->path, message),
                      type_literal(scope, each), sql);
}

static const char *time_in_micros(arena *scope, const conversion *each) {
    const char *micros =
        sql_format(scope, "(toDecimal128(toTime64($s, 6), 6) * 1000000)", each->sql);
    return checked(scope, each, sql_format(scope, "toInt64($s)", micros),
                   sql_format(scope, "$s < 0 OR $s >= 86400000000", micros, micros),
                   "a time that is not within a day");
}

static const char *convert_primitive(arena *scope, const conversion *each) {
    const char *sql = each->sql, *type = type_literal(scope, each);
    const char *cast = sql_format(scope, "CAST($s, $s)", sql, type);
    const char *changed = sql_format(scope, "$s != $s", cast, sql);
    type_kind from = each->from->type.kind;
    switch (each->to->type.kind) {
    case TYPE_BOOLEAN:
        return checked(scope, each, cast, sql_format(scope, "$s != 0 AND $s != 1", sql, sql),
                       "a number other than 0 and 1, but is a boolean in the table");
    case TYPE_INT:
    case TYPE_LONG:
    case TYPE_FLOAT:
    case TYPE_DOUBLE:
        return from == TYPE_FLOAT || from == TYPE_DOUBLE
                   ? cast
                   : checked(scope, each, cast, changed,
                             "a number that its type in the table cannot hold; widen the column");
    case TYPE_TIME:
        return time_in_micros(scope, each);
    case TYPE_TIMESTAMP:
    case TYPE_TIMESTAMPTZ:
        return from == TYPE_TIMESTAMP || from == TYPE_TIMESTAMPTZ
                   ? cast
                   : checked(scope, each, cast, changed,
                             "nanoseconds, but the table keeps microseconds; round it with "
                             "toDateTime64(x, 6)");
    case TYPE_STRING:
        return checked(scope, each, cast, sql_format(scope, "NOT isValidUTF8($s)", cast),
                       "text that is not UTF-8; use toValidUTF8(x), or a binary column");
    case TYPE_BINARY: /* a cast would drop a FixedString's last zeroes */
        return from == TYPE_FIXED ? sql_format(scope, "concat($s, '')", sql) : cast;
    default: /* a decimal's digits are checked in the footer */
        return cast;
    }
}

static status convert(arena *scope, conversion each, const char **sql, error *err);

static const char *path_of(arena *scope, const conversion *parent, const char *name) {
    return parent->path ? text_format(scope, "%s.%s", parent->path, name) : name;
}

static status refuse_extra_fields(arena *scope, const conversion *each, error *err) {
    const data_type *from = &each->from->type, *to = &each->to->type;
    for (size_t i = 0; i < from->field_count; i++) {
        const char *name = from->fields[i].name, *nearest = NULL;
        if (type_child_by_name(to, name))
            continue;
        const char *path = path_of(scope, each, name);
        TRY_ALLOC(path, err);
        size_t distance = 0;
        for (size_t k = 0; k < to->field_count; k++)
            if (text_is_nearer(name, to->fields[k].name, &distance))
                nearest = to->fields[k].name;
        if (nearest)
            return FAIL(err, ERR_INVALID, "the table has no column '%s'; did you mean '%s'?", path,
                        nearest);
        return FAIL(err, ERR_INVALID,
                    "the table has no column '%s'; add it with 'icefence alter', or leave it out",
                    path);
    }
    return OK;
}

/* Gives the list of a SELECT if `each` has no `sql`, and otherwise the arguments of a tuple. */
static status convert_fields(arena *scope, const conversion *each, buf *out, error *err) {
    TRY(refuse_extra_fields(scope, each, err));
    const data_type *from = &each->from->type, all = each->to->type;
    data_type *kept = &each->to->type;
    TRY_ALLOC(kept->fields = NEW_ARRAY(scope, schema_field, all.field_count + 1), err);
    kept->field_count = 0;
    for (const schema_field *field = all.fields; field != all.fields + all.field_count; field++) {
        conversion child = {.path = path_of(scope, each, field->name),
                            .from = type_child_by_name(from, field->name)};
        TRY_ALLOC(child.path, err);
        if (!child.from && (field->required || field->initial_default || field->write_default))
            return FAIL(err, ERR_INVALID, "the rows lack column '%s', which the table %s",
                        child.path, field->required ? "requires" : "gives a default; select it");
        if (!child.from)
            continue;
        child.to = &kept->fields[kept->field_count++];
        *child.to = *field;
        child.sql = each->sql ? sql_format(scope, "tupleElement($s, $i)", each->sql,
                                           (int64_t)(child.from - from->fields) + 1)
                              : sql_format(scope, "$n", field->name);
        const char *sql = NULL;
        TRY(convert(scope, child, &sql, err));
        sql_append(out, each->sql ? "$s$s" : "$s$s AS $n", kept->field_count > 1 ? ", " : "", sql,
                   field->name);
    }
    return OK;
}

/* An inner lambda may shadow these parameters, since its body uses only its own. */
static status convert_elements(arena *scope, const conversion *each, buf *out, error *err) {
    data_type *type = &each->to->type;
    const schema_field *shared = type->fields;
    TRY_ALLOC(type->fields = NEW_ARRAY(scope, schema_field, type->field_count), err);
    bool is_map = type->kind == TYPE_MAP;
    buf_text(out,
             is_map ? "mapApply((_icefence_0, _icefence_1) -> (" : "arrayMap(_icefence_0 -> (");
    for (size_t i = 0; i < type->field_count; i++) {
        type->fields[i] = shared[i];
        conversion child = {path_of(scope, each, shared[i].name), i ? "_icefence_1" : "_icefence_0",
                            &each->from->type.fields[i], &type->fields[i]};
        const char *sql = NULL;
        TRY(convert(scope, child, &sql, err));
        sql_append(out, "$s$s", i ? ", " : "", sql);
    }
    sql_append(out, "), $s)", each->sql);
    return OK;
}

static status convert(arena *scope, conversion each, const char **sql, error *err) {
    TRY_ALLOC(each.path && each.sql, err);
    const data_type *from = &each.from->type, *to = &each.to->type;
    if (!types_fit(from, to))
        return FAIL(err, ERR_INVALID,
                    "column '%s' is %s in the table, which cannot hold every %s; %s", each.path,
                    type_name(to).text, type_name(from).text,
                    sources[to->kind] ? "convert it in a SELECT or a view" : "leave it out");
    if (!type_is_nested(to)) {
        *sql = convert_primitive(scope, &each);
        if (each.to->required && !each.from->required)
            *sql = sql_format(scope, "assumeNotNull($s)",
                              checked(scope, &each, *sql, sql_format(scope, "isNull($s)", each.sql),
                                      "a NULL, but the table requires it"));
        TRY_ALLOC(*sql, err);
        return OK;
    }
    buf out = buf_make(scope, 16 * MIB);
    if (to->kind != TYPE_STRUCT) {
        TRY(convert_elements(scope, &each, &out, err));
    } else if (!each.from->required) {
        return FAIL(err, ERR_INVALID,
                    "column '%s' is a Nullable(Tuple), whose NULLs cannot be written; convert it "
                    "with assumeNotNull(x)",
                    each.path);
    } else {
        buf_text(&out, "tuple(");
        TRY(convert_fields(scope, &each, &out, err));
        buf_char(&out, ')');
    }
    return buf_finish(&out, "a column's conversion", sql, err);
}

status convert_select(arena *scope, write_request *request, error *err) {
    const char *subquery = sql_format(scope, "($s\n)", request->select);
    schema_field from = {0}, *to = NEW(scope, schema_field);
    TRY_ALLOC(subquery && to, err);
    TRY(clickhouse_describe(scope, request->server, subquery, NULL, &from.type, err));
    to->type = request->table->metadata->current_schema->columns;
    buf out = buf_make(scope, SIZE_MAX / 4);
    buf_text(&out, "SELECT ");
    TRY(convert_fields(scope, &(conversion){.from = &from, .to = to}, &out, err));
    sql_append(&out, " FROM $s", subquery);
    request->columns = &to->type;
    return buf_finish(&out, "the SELECT", &request->select, err);
}
