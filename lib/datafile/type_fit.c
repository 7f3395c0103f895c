/* A table of the pairs of file type and Iceberg type that are allowed, each with what goes wrong in
 * some reader, if anything. Every grade comes from reading such a file with PyIceberg, Iceberg's
 * Java library and ClickHouse; the tests in tests/e2e/datafile repeat that. */
#include "datafile/type_fit.h"

#include <stdio.h>

typedef enum {
    SAME_UNIT,
    FROM_MILLIS,
    FROM_NANOS,
} unit_change;

typedef struct {
    stored_type stored;
    type_kind kind;
    unit_change unit;
    const type_fit *fit; /* NULL for FIT_EVERYWHERE */
} fit_rule;

#define CAST_TO_MICROS "write microseconds (in ClickHouse, toDateTime64(x, 6))"

static const type_fit millis = {
    FIT_WITH_WARNING, "Iceberg's Java library, and so Spark, misses rows when it filters on a "
                      "column of milliseconds; " CAST_TO_MICROS};
static const type_fit other_zone = {
    FIT_WITH_WARNING, "Iceberg's generic Java reader returns the file's kind of timestamp, not the "
                      "table's; write UTC timestamps, as ClickHouse does, for a timestamptz "
                      "column, and ones without a zone for a timestamp"};
static const type_fit padded_decimal = {
    FIT_WITH_WARNING, "Iceberg's Java library, and so Spark, misses rows when it looks up a padded "
                      "decimal in a Bloom "
                      "filter; in ClickHouse, set output_format_parquet_write_bloom_filter = 0"};
static const type_fit other_annotation = {
    FIT_WITH_WARNING, "Iceberg's generic Java reader returns the file's type, not the table's; "
                      "write the table's type"};
static const type_fit null_type = {
    FIT_WITH_WARNING, "Iceberg's Java library, and so Spark, and PyIceberg fail on a column of "
                      "Parquet's null type; write it as the table's type"};
static const type_fit two_level_list = {
    FIT_WITH_WARNING, "Iceberg's generic Java reader fails on a list in an older layout; in Spark, "
                      "set spark.sql.parquet.writeLegacyFormat to false"};
static const type_fit bare_list = {
    FIT_WITH_WARNING, "Iceberg's Java library, and so Spark, fails on a list in this older layout, "
                      "a bare repeated field; write a LIST group"};
static const type_fit unsigned_integer = {
    FIT_CLICKHOUSE, "Iceberg's Java library, and so Spark, cannot read it; write a signed integer "
                    "(in ClickHouse, toInt32(x) or toInt64(x))"};
static const type_fit unmarked_text = {
    FIT_CLICKHOUSE, "PyIceberg and Iceberg's Java library cannot filter on it; write a string (in "
                    "ClickHouse, toString(x))"};
static const type_fit orc_mismatch = {
    FIT_CLICKHOUSE, "Iceberg's Java library, and so Spark, cannot read that from ORC; write the "
                    "table's type, or Parquet"};

/* A stored type's first rule gives the type that is inferred for it. */
static const fit_rule rules[] = {
    {STORED_NULL, TYPE_INT, SAME_UNIT, NULL}, /* as it is stored; see also type_fit_check */
    {STORED_BOOLEAN, TYPE_BOOLEAN, SAME_UNIT, NULL},
    {STORED_ORC_SHORT, TYPE_INT, SAME_UNIT, NULL},
    {STORED_ORC_SHORT, TYPE_LONG, SAME_UNIT, &orc_mismatch},
    {STORED_INT32, TYPE_INT, SAME_UNIT, NULL},
    {STORED_INT32, TYPE_LONG, SAME_UNIT, NULL},
    {STORED_INT64, TYPE_LONG, SAME_UNIT, NULL},
    {STORED_UINT32, TYPE_LONG, SAME_UNIT, NULL}, /* but see check_values */
    {STORED_UINT32, TYPE_INT, SAME_UNIT, &unsigned_integer},
    {STORED_UINT64, TYPE_LONG, SAME_UNIT, &unsigned_integer},
    {STORED_FLOAT, TYPE_FLOAT, SAME_UNIT, NULL},
    {STORED_FLOAT, TYPE_DOUBLE, SAME_UNIT, NULL},
    {STORED_DOUBLE, TYPE_DOUBLE, SAME_UNIT, NULL},
    {STORED_DECIMAL, TYPE_DECIMAL, SAME_UNIT, NULL},
    {STORED_PADDED_DECIMAL, TYPE_DECIMAL, SAME_UNIT, &padded_decimal},
    {STORED_DATE, TYPE_DATE, SAME_UNIT, NULL},
    {STORED_TIME_MICROS, TYPE_TIME, SAME_UNIT, NULL},
    {STORED_LOCAL_MILLIS, TYPE_TIMESTAMP, FROM_MILLIS, &millis},
    {STORED_LOCAL_MILLIS, TYPE_TIMESTAMPTZ, FROM_MILLIS, &millis},
    {STORED_LOCAL_MICROS, TYPE_TIMESTAMP, SAME_UNIT, NULL},
    {STORED_LOCAL_MICROS, TYPE_TIMESTAMPTZ, SAME_UNIT, &other_zone},
    {STORED_LOCAL_NANOS, TYPE_TIMESTAMP_NS, SAME_UNIT, NULL},
    {STORED_UTC_MILLIS, TYPE_TIMESTAMPTZ, FROM_MILLIS, &millis},
    {STORED_UTC_MILLIS, TYPE_TIMESTAMP, FROM_MILLIS, &millis},
    {STORED_UTC_MICROS, TYPE_TIMESTAMPTZ, SAME_UNIT, NULL},
    {STORED_UTC_MICROS, TYPE_TIMESTAMP, SAME_UNIT, &other_zone},
    {STORED_UTC_NANOS, TYPE_TIMESTAMPTZ_NS, SAME_UNIT, NULL},
    {STORED_INT96, TYPE_TIMESTAMPTZ, SAME_UNIT, NULL},
    {STORED_INT96, TYPE_TIMESTAMP, SAME_UNIT, &other_zone},
    {STORED_ORC_LOCAL, TYPE_TIMESTAMP, FROM_NANOS, NULL},
    {STORED_ORC_LOCAL, TYPE_TIMESTAMPTZ, FROM_NANOS, &orc_mismatch},
    {STORED_ORC_INSTANT, TYPE_TIMESTAMPTZ, FROM_NANOS, NULL},
    {STORED_ORC_INSTANT, TYPE_TIMESTAMP, FROM_NANOS, &orc_mismatch},
    {STORED_STRING, TYPE_STRING, SAME_UNIT, NULL},
    {STORED_STRING, TYPE_BINARY, SAME_UNIT, &other_annotation},
    {STORED_ORC_STRING, TYPE_STRING, SAME_UNIT, NULL},
    {STORED_ORC_STRING, TYPE_BINARY, SAME_UNIT, &orc_mismatch},
    {STORED_ENUM, TYPE_STRING, SAME_UNIT, &unmarked_text},
    {STORED_BINARY, TYPE_BINARY, SAME_UNIT, NULL},
    {STORED_BINARY, TYPE_STRING, SAME_UNIT, &unmarked_text},
    {STORED_FIXED, TYPE_FIXED, SAME_UNIT, NULL},
    {STORED_FIXED, TYPE_UUID, SAME_UNIT, &other_annotation},
    {STORED_UUID, TYPE_UUID, SAME_UNIT, NULL},
    {STORED_STRUCT, TYPE_STRUCT, SAME_UNIT, NULL},
    {STORED_LIST, TYPE_LIST, SAME_UNIT, NULL},
    {STORED_MAP, TYPE_MAP, SAME_UNIT, NULL},
};

static const fit_rule *find_rule(stored_type stored, type_kind kind) {
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        if (rules[i].stored == stored && rules[i].kind == kind)
            return &rules[i];
    return NULL;
}

type_text stored_type_name(const file_column *column) {
    type_text name;
    if (column->type == STORED_DECIMAL || column->type == STORED_PADDED_DECIMAL)
        snprintf(name.text, sizeof name.text, "decimal(%d, %d)", column->precision, column->scale);
    else if (column->type == STORED_FIXED)
        snprintf(name.text, sizeof name.text, "fixed[%d]", column->length);
    else
        snprintf(name.text, sizeof name.text, "%s", column->label);
    return name;
}

static void advise_cast(const data_type *type, error *err) {
    static const char *const clickhouse_types[TYPE_MAP + 1] = {[TYPE_BOOLEAN] = "Bool",
                                                               [TYPE_INT] = "Int32",
                                                               [TYPE_LONG] = "Int64",
                                                               [TYPE_FLOAT] = "Float32",
                                                               [TYPE_DOUBLE] = "Float64",
                                                               [TYPE_DATE] = "Date32",
                                                               [TYPE_TIMESTAMP] = "DateTime64(6)",
                                                               [TYPE_TIMESTAMPTZ] = "DateTime64(6)",
                                                               [TYPE_TIMESTAMPTZ_NS] =
                                                                   "DateTime64(9)",
                                                               [TYPE_STRING] = "String",
                                                               [TYPE_BINARY] = "String",
                                                               [TYPE_UUID] = "UUID"};
    const char *advice = "write it as the table's type";
    if (type->kind == TYPE_DECIMAL)
        error_advise(err, "%s (in ClickHouse, x::Decimal(%d, %d))", advice, type->precision,
                     type->scale);
    else if (type->kind == TYPE_FIXED)
        error_advise(err, "%s (in ClickHouse, x::FixedString(%d))", advice, type->length);
    else if (clickhouse_types[type->kind])
        error_advise(err, "%s (in ClickHouse, x::%s)", advice, clickhouse_types[type->kind]);
    else if (type->kind >= TYPE_UNKNOWN && !type_is_nested(type))
        error_advise(err, "a column of that type can only be left out of the file");
    else
        error_advise(err, "%s", advice);
}

static bool parameters_fit(const file_column *column, const data_type *type) {
    switch (type->kind) {
    case TYPE_DECIMAL:
        return column->scale == type->scale && column->precision > 0 &&
               column->precision <= type->precision;
    case TYPE_FIXED:
        return column->length == type->length;
    case TYPE_UUID:
        return column->length == 16;
    default:
        return true;
    }
}

/* False if the type cannot hold the value. Readers round nanoseconds down. */
static bool convert(const scalar *stored, const data_type *type, unit_change unit, scalar *out) {
    *out = *stored;
    out->kind = type->kind;
    int128 number = stored->decimal;
    if (type->kind == TYPE_DECIMAL) {
        int128 limit = 1;
        for (int32_t i = 0; i < type->precision; i++)
            limit *= 10;
        return -limit < number && number < limit;
    }
    if (scalar_form_of(type->kind) != HOLDS_INTEGER)
        return true;
    if (unit == FROM_MILLIS)
        number *= 1000;
    else if (unit == FROM_NANOS)
        number = number / 1000 - (number % 1000 < 0);
    *out = (scalar){.kind = type->kind, .integer = (int64_t)number};
    return number ==
           (type->kind == TYPE_INT || type->kind == TYPE_DATE ? (int32_t)number : (int64_t)number);
}

bool type_fit_bounds(const file_column *column, const data_type *type, scalar *lower,
                     scalar *upper) {
    const fit_rule *rule = find_rule(column->type, type->kind);
    return rule && !column->lower.is_null && convert(&column->lower, type, rule->unit, lower) &&
           convert(&column->upper, type, rule->unit, upper);
}

static status check_values(const file_column *column, const data_type *type, type_fit *fit,
                           error *err) {
    scalar lower, upper;
    bool bounded = !column->lower.is_null;
    if (bounded && !type_fit_bounds(column, type, &lower, &upper))
        return FAIL(err, ERR_INVALID, "it holds values that are too large for the table's %s",
                    type_name(type).text);
    if (column->type != STORED_UINT32 && column->type != STORED_UINT64)
        return OK;
    bool widens = column->type == STORED_UINT32 && type->kind == TYPE_LONG;
    if (column->unbounded && !widens)
        return FAIL(err, ERR_INVALID,
                    "it is %s, and has no statistics to show that its values fit the table's %s; "
                    "write a signed integer",
                    column->label, type_name(type).text);
    if (widens && (column->unbounded || (bounded && column->upper.decimal > INT32_MAX)))
        *fit = (type_fit){FIT_CLICKHOUSE,
                          "Iceberg's Java library reads values from 2147483648 up as negative; "
                          "write a signed integer (in ClickHouse, toInt64(x))"};
    return OK;
}

static status check_layout(const file_column *list, type_fit *fit, error *err) {
    const file_column *element = list->children;
    if (element->type == STORED_STRUCT && element->child_count == 1)
        return FAIL(err, ERR_INVALID,
                    "ClickHouse or DuckDB would misread a list of one-field structs in this older "
                    "layout; in Spark, "
                    "set spark.sql.parquet.writeLegacyFormat to false");
    *fit = list->layout == LIST_BARE ? bare_list : two_level_list;
    return OK;
}

status type_fit_check(const file_column *column, const data_type *type, type_fit *fit, error *err) {
    if (column->type == STORED_NULL && type->kind < TYPE_UNKNOWN) {
        *fit = null_type;
        return OK;
    }
    const fit_rule *rule = find_rule(column->type, type->kind);
    if (!rule || !parameters_fit(column, type)) {
        error_set(err, ERR_INVALID, "it is %s in the file, but %s in the table",
                  stored_type_name(column).text, type_name(type).text);
        advise_cast(type, err);
        return ERR_INVALID;
    }
    if (column->layout != LIST_STANDARD)
        return check_layout(column, fit, err);
    *fit = rule->fit ? *rule->fit : (type_fit){FIT_EVERYWHERE, NULL};
    return check_values(column, type, fit, err);
}

status type_fit_infer(const file_column *column, int32_t format_version, data_type *type,
                      error *err) {
    const fit_rule *rule = NULL;
    for (size_t i = 0; !rule && i < COUNT_OF(rules); i++)
        rule = rules[i].stored == column->type ? &rules[i] : NULL;
    if (!rule || (rule->kind == TYPE_DECIMAL &&
                  (column->precision < 1 || column->precision > DECIMAL_MOST_DIGITS ||
                   column->scale < 0 || column->scale > column->precision)))
        return FAIL(err, ERR_INVALID, "it is %s, which no supported Iceberg type holds; cast it",
                    stored_type_name(column).text);
    if (format_version < 3 &&
        (rule->kind == TYPE_TIMESTAMP_NS || rule->kind == TYPE_TIMESTAMPTZ_NS))
        return FAIL(err, ERR_INVALID,
                    "nanoseconds need a table of format version 3: run the same command with "
                    "--format-version 3; or " CAST_TO_MICROS);
    *type = (data_type){.kind = rule->kind,
                        .precision = column->precision,
                        .scale = column->scale,
                        .length = rule->kind == TYPE_FIXED ? column->length : 0};
    return OK;
}
