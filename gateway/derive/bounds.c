/* For each top-level column this takes the first of: its identity partition value, the bounds in
 * the manifest, and the span of its time partition. */
#include "gateway/derive/bounds.h"

#include "iceberg/value.h"

#include <time.h>

enum {
    HOUR_S = 3600,
    DAY_S = 24 * HOUR_S,
    MICROS = 1000 * 1000,
    /* 1900 to 2299, the days that ClickHouse's date and time types hold. */
    FIRST_DAY = -25567,
    LAST_DAY = 120529
};

typedef struct {
    scalar lower;
    scalar upper;
} value_range;

static bool decode(const data_type *type, slice bytes, scalar *out) {
    error ignored;
    return bytes.data && scalar_decode(type, bytes, out, &ignored) == OK && !scalar_is_nan(out);
}

static int64_t period_start_s(transform_kind kind, int64_t period) {
    if (kind == TRANSFORM_HOUR || kind == TRANSFORM_DAY)
        return period * (kind == TRANSFORM_HOUR ? HOUR_S : DAY_S);
    struct tm parts = {.tm_year = 70, .tm_mday = 1};
    parts.tm_mon = (int)(kind == TRANSFORM_YEAR ? period * 12 : period);
    return timegm(&parts);
}

static bool period_range(const data_type *type, transform_kind kind, slice bytes,
                         value_range *out) {
    scalar period;
    /* Old writers rounded times before 1970 into the next period, which may be period 0. */
    if (!decode(&(data_type){.kind = TYPE_INT}, bytes, &period) || period.integer <= 0 ||
        period.integer > (int64_t)LAST_DAY * 24 ||
        (type->kind != TYPE_DATE && type->kind != TYPE_TIMESTAMPTZ))
        return false;
    int64_t start = period_start_s(kind, period.integer);
    int64_t end = period_start_s(kind, period.integer + 1);
    if (end / DAY_S > LAST_DAY)
        return false;
    bool in_days = type->kind == TYPE_DATE;
    out->lower = (scalar){.kind = type->kind, .integer = in_days ? start / DAY_S : start * MICROS};
    out->upper =
        (scalar){.kind = type->kind, .integer = in_days ? (end - 1) / DAY_S : end * MICROS - 1};
    return true;
}

/* A partition value that is not null also proves that the column holds no null. */
static bool partition_range(const schema_field *column, const partition_spec *spec,
                            const data_file *file, bool exact_only, value_range *out) {
    for (size_t i = 0; i < spec->field_count; i++) {
        const partition_field *field = &spec->fields[i];
        const partition_value *given =
            field->source_id == column->id ? data_file_partition(file, field->field_id) : NULL;
        transform_kind kind = field->transform.kind;
        if (given && kind == TRANSFORM_IDENTITY &&
            decode(&column->type, given->value, &out->lower)) {
            out->upper = out->lower;
            return true;
        }
        if (given && !exact_only && kind >= TRANSFORM_YEAR && kind <= TRANSFORM_HOUR &&
            period_range(&column->type, kind, given->value, out))
            return true;
    }
    return false;
}

/* Bounds leave out nulls and NaNs, and the reader forgets that for some filters. */
static bool stated_range(const schema_field *column, const data_file *file, value_range *out) {
    const column_stats *stats = data_file_column(file, column->id);
    return stats && (stats->null_count == 0 || column->required) &&
           (stats->nan_count == 0 || scalar_form_of(column->type.kind) != HOLDS_REAL) &&
           decode(&column->type, stats->lower, &out->lower) &&
           decode(&column->type, stats->upper, &out->upper);
}

/* Whether ClickHouse orders these values as Iceberg does. */
static bool is_comparable(const value_range *range) {
    int64_t per_day = range->lower.kind == TYPE_DATE ? 1 : (int64_t)DAY_S * MICROS;
    switch (range->lower.kind) {
    case TYPE_DATE:
    case TYPE_TIMESTAMPTZ:
        return range->lower.integer >= FIRST_DAY * per_day &&
               range->upper.integer <= LAST_DAY * per_day;
    case TYPE_BOOLEAN:
    case TYPE_INT:
    case TYPE_LONG:
    case TYPE_FLOAT:
    case TYPE_DOUBLE:
    case TYPE_STRING:
        return true;
    case TYPE_DECIMAL: /* the reader decodes a bound into 64 bits */
        return range->lower.decimal > INT64_MIN / 16 && range->upper.decimal < INT64_MAX / 16;
    default:
        return false;
    }
}

status bounds_show(arena *scope, const schema *shown, const partition_spec *spec,
                   const data_file *file, data_file *out, error *err) {
    VECTOR(column_stats) kept = {0};
    for (size_t i = 0; i < shown->columns.field_count; i++) {
        const schema_field *column = &shown->columns.fields[i];
        value_range range;
        if (type_is_nested(&column->type) ||
            !(partition_range(column, spec, file, true, &range) ||
              stated_range(column, file, &range) ||
              partition_range(column, spec, file, false, &range)) ||
            !is_comparable(&range) || scalar_compare(&range.lower, &range.upper) > 0)
            continue;
        column_stats *stats = VECTOR_PUSH(scope, &kept);
        TRY_ALLOC(stats, err);
        /* No value count: with one, older readers answer count() without applying the deletes. */
        *stats = column_stats_make(column->id);
        stats->null_count = 0;
        TRY(scalar_encode(scope, &range.lower, &stats->lower, err));
        TRY(scalar_encode(scope, &range.upper, &stats->upper, err));
    }
    out->columns = kept.items;
    out->column_count = kept.count;
    return OK;
}
