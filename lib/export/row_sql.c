/* A transform is spelled as arithmetic on the number or the bytes that Iceberg stores. That holds
 * for every date, where ClickHouse's calendar functions cover only the years 1900 to 2299, and no
 * time zone can change it. data_writer.c checks the results against iceberg/transform.c. */
#include "export/row_sql.h"

#include "clickhouse/statement.h"
#include "clickhouse/types.h"
#include "iceberg/sort_order.h"
#include "iceberg/transform.h"

#include <openssl/crypto.h>

#define COLUMN "_icefence_c$i"
#define MICROS_PER_HOUR INT64_C(3600000000)

/* With no struct optional, clickhouse_type makes Nullable only what is optional itself. */
static bool require_structs(arena *scope, schema_field *field) {
    data_type *type = &field->type;
    field->required |= type->kind == TYPE_STRUCT;
    const schema_field *shared = type->fields;
    if (type->field_count && !(type->fields = NEW_ARRAY(scope, schema_field, type->field_count)))
        return false;
    for (size_t i = 0; i < type->field_count; i++) {
        type->fields[i] = shared[i];
        if (!require_structs(scope, &type->fields[i]))
            return false;
    }
    return true;
}

void row_sql_numbered(buf *out, const data_type *columns, const char *select) {
    SCRATCH(scope);
    for (size_t i = 0; i < columns->field_count; i++) {
        schema_field stored = columns->fields[i];
        if (!require_structs(&scope, &stored))
            out->failure = ERR_MEMORY;
        if (out->failure != OK)
            return;
        sql_append(out, "$sCAST($n, ", i ? ", " : "SELECT ", stored.name);
        clickhouse_type_literal(out, &stored);
        sql_append(out, ") AS " COLUMN, (int64_t)i);
    }
    sql_append(out, " FROM ($s\n)", select);
}

void row_sql_named(buf *out, const data_type *columns) {
    for (size_t i = 0; i < columns->field_count; i++)
        sql_append(out, "$s" COLUMN " AS $n", i ? ", " : "", (int64_t)i, columns->fields[i].name);
}

status row_sql_find(arena *scope, const data_type *columns, int32_t id, row_value *out,
                    error *err) {
    *out = (row_value){0};
    for (size_t i = 0; columns->kind == TYPE_STRUCT && i < columns->field_count;) {
        const schema_field *field = &columns->fields[i++];
        if (field->id != id && !type_find_id(&field->type, id))
            continue;
        out->optional |= !field->required;
        out->sql = out->sql ? sql_format(scope, "tupleElement($s, $i)", out->sql, (int64_t)i)
                            : sql_format(scope, COLUMN, (int64_t)i - 1);
        TRY_ALLOC(out->sql, err);
        out->field = field->id == id ? field : NULL;
        columns = &field->type;
        i = 0;
    }
    return OK;
}

static bool in_nanos(type_kind kind) {
    return kind == TYPE_TIMESTAMP_NS || kind == TYPE_TIMESTAMPTZ_NS;
}

static const char *as_stored(arena *scope, const data_type *type, const char *sql) {
    switch (type->kind) {
    case TYPE_FLOAT:
    case TYPE_DOUBLE:
        return sql_format(scope, "reinterpretAsInt64(toFloat64($s))", sql);
    case TYPE_DECIMAL:
        return sql_format(scope, "reinterpretAsInt128(toDecimal128($s, $i))", sql,
                          (int64_t)type->scale);
    case TYPE_DATE:
        return sql_format(scope, "toInt64(toInt32($s))", sql);
    case TYPE_TIMESTAMP:
    case TYPE_TIMESTAMPTZ:
        return sql_format(scope, "toUnixTimestamp64Micro($s)", sql);
    case TYPE_TIMESTAMP_NS:
    case TYPE_TIMESTAMPTZ_NS:
        return sql_format(scope, "toUnixTimestamp64Nano($s)", sql);
    case TYPE_UUID:
        return sql_format(scope, "concat(UUIDStringToNum(toString($s)), '')", sql);
    case TYPE_FIXED: /* a cast would drop its last zeroes */
        return sql_format(scope, "concat($s, '')", sql);
    case TYPE_STRING:
    case TYPE_BINARY:
        return sql;
    default:
        return sql_format(scope, "toInt64($s)", sql);
    }
}

/* By an unsigned divisor, which a large literal is, ClickHouse's remainder is unsigned too. */
static const char *floor_divided(arena *scope, const char *sql, int64_t divisor) {
    return sql_format(scope, "(intDiv($s, toInt64($i)) - ($s % toInt64($i) < 0))", sql, divisor,
                      sql, divisor);
}

/* The calendar repeats every 400 years, so the day is first moved into the years 1900 to 2299. */
static const char *months_of(arena *scope, const char *days) {
    const int64_t era_days = 146097;
    const char *since_1900 = sql_format(scope, "($s + 25567)", days);
    const char *era = floor_divided(scope, since_1900, era_days);
    const char *day = sql_format(scope, "addDays(toDate32('1900-01-01'), $s - $s * $i)", since_1900,
                                 era, era_days);
    return sql_format(scope, "($s * 4800 + (toYear($s) - 1970) * 12 + toMonth($s) - 1)", era, day,
                      day);
}

static const char *truncated(arena *scope, type_kind kind, const char *sql, int64_t width) {
    if (scalar_form_of(kind) == HOLDS_BYTES)
        return sql_format(scope, "substring$s($s, 1, $i)", kind == TYPE_STRING ? "UTF8" : "", sql,
                          width);
    return sql_format(scope, "($s - (($s % toInt64($i)) + $i) % toInt64($i))", sql, sql, width,
                      width, width);
}

const char *row_sql_transform(arena *scope, const row_value *value, const transform *function) {
    type_kind kind = value->field->type.kind;
    const char *stored = as_stored(scope, &value->field->type, value->sql);
    const char *micros = in_nanos(kind) ? floor_divided(scope, stored, 1000) : stored;
    const char *days =
        kind == TYPE_DATE ? stored : floor_divided(scope, micros, 24 * MICROS_PER_HOUR);
    switch (function->kind) {
    case TRANSFORM_BUCKET:
        return sql_format(scope, "toInt64(bitAnd(toInt64($s($s)), 2147483647) % $i)",
                          kind == TYPE_DECIMAL ? "icebergHash" : "murmurHash3_32",
                          kind == TYPE_DECIMAL ? value->sql : micros, (int64_t)function->width);
    case TRANSFORM_TRUNCATE:
        return truncated(scope, kind, stored, function->width);
    case TRANSFORM_YEAR:
        return floor_divided(scope, months_of(scope, days), 12);
    case TRANSFORM_MONTH:
        return months_of(scope, days);
    case TRANSFORM_DAY:
        return days;
    case TRANSFORM_HOUR:
        return floor_divided(scope, micros, MICROS_PER_HOUR);
    default:
        return stored;
    }
}

const char *row_sql_to_text(arena *scope, type_kind kind, const char *sql) {
    if (scalar_form_of(kind) == HOLDS_BYTES)
        return sql_format(scope, "hex($s)", sql);
    return sql_format(scope, "hex(reinterpretAsFixedString(toInt128($s)))", sql);
}

void row_sql_literal(buf *out, type_kind kind, const char *text) {
    scalar_form form = scalar_form_of(kind);
    sql_append(out,
               form == HOLDS_BYTES     ? "unhex($q)"
               : form == HOLDS_DECIMAL ? "reinterpretAsInt128(unhex($q))"
                                       : "reinterpretAsInt64(unhex($q))",
               text);
}

status row_value_parse(arena *scope, type_kind kind, const char *text, scalar *out, error *err) {
    *out = (scalar){.kind = kind, .is_null = !text};
    if (!text)
        return OK;
    size_t room = strlen(text) / 2 + 1, size = 0;
    unsigned char *bytes = arena_alloc(scope, room);
    TRY_ALLOC(bytes, err);
    scalar_form form = scalar_form_of(kind);
    if (!OPENSSL_hexstr2buf_ex(bytes, room, &size, text, '\0') ||
        (form != HOLDS_BYTES && size != sizeof(int128)))
        return FAIL(err, ERR_MALFORMED, "ClickHouse gave '%.100s' for a partition's value", text);
    if (form == HOLDS_BYTES) {
        out->bytes = (slice){(const char *)bytes, size};
        return OK;
    }
    int128 number = bytes[--size];
    if (number > INT8_MAX) /* the top byte has the sign */
        number -= 256;
    while (size > 0)
        number = number * 256 + bytes[--size];
    int64_t narrow = (int64_t)number;
    if (form == HOLDS_DECIMAL)
        out->decimal = number;
    else if (form == HOLDS_REAL)
        memcpy(&out->real, &narrow, sizeof narrow);
    else
        out->integer = narrow;
    return OK;
}

static void add_sort_key(arena *scope, buf *out, const row_value *value, const sort_field *field) {
    const char *key = row_sql_transform(scope, value, &field->transform);
    /* Flips the bits of negative numbers. Unlike ClickHouse's order, this has NaN the greatest. */
    if (scalar_form_of(value->field->type.kind) == HOLDS_REAL)
        key = sql_format(scope,
                         "if(isNaN($s), 9223372036854775807, "
                         "if($s < 0, bitXor($s, toInt64(9223372036854775807)), $s))",
                         value->sql, key, key, key);
    sql_append(out, "$s$s $s NULLS $s", out->size ? ", " : " ORDER BY ", key,
               field->descending ? "DESC" : "ASC", field->nulls_first ? "FIRST" : "LAST");
}

/* If a field cannot be computed, those before it still order the rows, but no order is claimed. */
status row_sql_order(arena *scope, const table_metadata *table, const data_type *columns,
                     const char **sql, int32_t *order_id, error *err) {
    sort_order order;
    TRY(sort_order_of(scope, table, &order, err));
    buf out = buf_make(scope, 16 * MIB);
    for (size_t i = 0; i < order.field_count && order.id != 0; i++) {
        const sort_field *field = &order.fields[i];
        row_value value;
        TRY(row_sql_find(scope, columns, field->source_id, &value, err));
        if (value.field && !transform_accepts(&field->transform, value.field->type.kind))
            order.id = 0;
        else if (value.field && field->transform.kind != TRANSFORM_VOID)
            add_sort_key(scope, &out, &value, field);
    }
    *order_id = order.id;
    return buf_finish(&out, "the sort order", sql, err);
}
