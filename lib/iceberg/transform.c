/* The transforms as Iceberg's specification defines them. `bucket` is a 32-bit Murmur3 hash of the
 * value's bytes. `truncate` and the time transforms round down, also below zero and before 1970. */
#include "iceberg/transform.h"

#include <murmurhash.h>

#define MICROS_PER_HOUR INT64_C(3600000000)

static bool in_nanos(type_kind kind) {
    return kind == TYPE_TIMESTAMP_NS || kind == TYPE_TIMESTAMPTZ_NS;
}

static bool is_timestamp(type_kind kind) {
    return kind == TYPE_TIMESTAMP || kind == TYPE_TIMESTAMPTZ || in_nanos(kind);
}

bool transform_accepts(const transform *function, type_kind source) {
    scalar_form form = scalar_form_of(source);
    switch (function->kind) {
    case TRANSFORM_IDENTITY:
        return form != HOLDS_NOTHING || source == TYPE_UNKNOWN;
    case TRANSFORM_BUCKET:
        return form != HOLDS_NOTHING && form != HOLDS_REAL && source != TYPE_BOOLEAN;
    case TRANSFORM_TRUNCATE:
        return source == TYPE_INT || source == TYPE_LONG || source == TYPE_DECIMAL ||
               source == TYPE_STRING || source == TYPE_BINARY;
    case TRANSFORM_YEAR:
    case TRANSFORM_MONTH:
    case TRANSFORM_DAY:
        return source == TYPE_DATE || is_timestamp(source);
    case TRANSFORM_HOUR:
        return is_timestamp(source);
    case TRANSFORM_VOID:
        return true;
    default:
        return false;
    }
}

status transform_result_type(const transform *function, const data_type *source, data_type *result,
                             error *err) {
    if (!transform_accepts(function, source->kind))
        return FAIL(err, ERR_UNSUPPORTED, "the transform %s does not apply to the type %s",
                    function->text ? function->text : "given", type_name(source).text);
    transform_kind kind = function->kind;
    if (kind == TRANSFORM_IDENTITY || kind == TRANSFORM_TRUNCATE ||
        (kind == TRANSFORM_VOID && scalar_form_of(source->kind) != HOLDS_NOTHING))
        *result = *source;
    else
        *result = (data_type){.kind = kind == TRANSFORM_DAY ? TYPE_DATE : TYPE_INT};
    return OK;
}

status partition_field_type(const partition_field *field, const schema *columns, data_type *result,
                            error *err) {
    const schema_field *source = type_find_id(&columns->columns, field->source_id);
    if (!source && field->transform.kind == TRANSFORM_VOID) {
        *result = (data_type){.kind = TYPE_INT};
        return OK;
    }
    if (!source)
        return FAIL(err, ERR_UNSUPPORTED, "partition field %s: the schema has no column with id %d",
                    field->name, field->source_id);
    TRY_IN(transform_result_type(&field->transform, &source->type, result, err), err,
           "partition field %s", field->name);
    return OK;
}

bool transform_preserves_order(const transform *function) {
    return function->kind != TRANSFORM_BUCKET && function->kind != TRANSFORM_UNKNOWN;
}

static int64_t floor_divide(int64_t number, int64_t divisor) {
    return number / divisor - (number % divisor < 0);
}

static int64_t micros_of(const scalar *value) {
    return in_nanos(value->kind) ? floor_divide(value->integer, 1000) : value->integer;
}

static int64_t days_of(const scalar *value) {
    return value->kind == TYPE_DATE ? value->integer
                                    : floor_divide(micros_of(value), 24 * MICROS_PER_HOUR);
}

/* Months since January 1970. Years are counted from March, so that a leap day ends its year. */
static int64_t months_of(const scalar *value) {
    enum {
        DAYS_BEFORE_1970 = 719468, /* from 1 March of the year 0 */
        DAYS_IN_400_YEARS = 146097
    };
    int64_t days = days_of(value) + DAYS_BEFORE_1970;
    int64_t era = floor_divide(days, DAYS_IN_400_YEARS);
    int64_t day = days - era * DAYS_IN_400_YEARS;
    int64_t year = (day - day / 1460 + day / 36524 - day / (DAYS_IN_400_YEARS - 1)) / 365;
    day -= 365 * year + year / 4 - year / 100;
    return (era * 400 + year - 1970) * 12 + (5 * day + 2) / 153 + 2;
}

static int64_t bucket_of(const scalar *value, int32_t buckets) {
    scalar hashed = *value;
    if (scalar_form_of(value->kind) == HOLDS_INTEGER)
        hashed = (scalar){.kind = TYPE_LONG, .integer = micros_of(value)};
    scalar_room room;
    slice bytes = scalar_bytes(&hashed, &room);
    uint32_t hash = 0;
    lmmh_x86_32(bytes.data, (unsigned)bytes.size, 0, &hash);
    return (hash & INT32_MAX) % (uint32_t)buckets;
}

static bool truncate_value(scalar *value, int32_t width) {
    if (scalar_form_of(value->kind) == HOLDS_BYTES) {
        *value = scalar_truncate_lower(value, (size_t)width);
        return true;
    }
    int128 number = value->kind == TYPE_DECIMAL ? value->decimal : value->integer;
    int128 excess = (number % width + width) % width;
    return value->kind == TYPE_DECIMAL ? !__builtin_sub_overflow(number, excess, &value->decimal)
                                       : !__builtin_sub_overflow(number, excess, &value->integer);
}

static int64_t unit_of(const transform *function, const scalar *value) {
    switch (function->kind) {
    case TRANSFORM_BUCKET:
        return bucket_of(value, function->width);
    case TRANSFORM_YEAR:
        return floor_divide(months_of(value), 12);
    case TRANSFORM_MONTH:
        return months_of(value);
    case TRANSFORM_DAY:
        return days_of(value);
    default:
        return floor_divide(micros_of(value), MICROS_PER_HOUR);
    }
}

status transform_apply(const transform *function, const scalar *value, scalar *result, error *err) {
    data_type source = {.kind = value->kind}, type;
    TRY(transform_result_type(function, &source, &type, err));
    if (value->is_null || function->kind == TRANSFORM_VOID) {
        *result = (scalar){.kind = type.kind, .is_null = true};
        return OK;
    }
    bool fits = true;
    *result = *value;
    if (function->kind == TRANSFORM_TRUNCATE)
        fits = truncate_value(result, function->width);
    else if (function->kind != TRANSFORM_IDENTITY)
        *result = (scalar){.kind = type.kind, .integer = unit_of(function, value)};
    if (!fits || (type.kind == TYPE_INT && result->integer != (int32_t)result->integer))
        return FAIL(err, ERR_LIMIT, "the transformed value is out of range for the type %s",
                    type_name(&type).text);
    return OK;
}
