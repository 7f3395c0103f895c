/* Most transforms keep the order of values, so if both bounds fall in one partition, all rows do.
 * Buckets, nulls and floats each need a further check. */
#include "ingest/file_partition.h"

#include "datafile/type_fit.h"
#include "iceberg/transform.h"

#define ONE_PER_FILE "write one file per partition (in ClickHouse, INSERT ... PARTITION BY)"

static status unproven(const schema_field *source, const char *lack, error *err) {
    return FAIL(err, ERR_INVALID,
                "the footer cannot prove that the file lies in one partition: column '%s' %s",
                source->name, lack);
}

static status check_nulls(const schema_field *source, const file_column *column, error *err) {
    if (column->null_count == ABSENT)
        return unproven(source, "has no null count; write statistics", err);
    if (column->null_count > 0)
        return FAIL(err, ERR_INVALID,
                    "the file spans partitions: column '%s' has both nulls and values; %s",
                    source->name, ONE_PER_FILE);
    return OK;
}

/* Bounds leave out NaNs, and do not tell the two zeros apart. */
static status check_reals(const schema_field *source, const file_column *column, error *err) {
    if (column->nan_count != 0)
        return unproven(source, "may hold NaNs; partition by another type", err);
    if (column->lower.real == 0 && column->upper.real == 0)
        return unproven(source, "may hold both 0.0 and -0.0; partition by another type", err);
    return OK;
}

/* A hash keeps no order, so every value between the bounds has to be tried. */
static status share_a_bucket(const transform *function, const scalar *lower, const scalar *upper,
                             bool *shared, error *err) {
    const int most_tries = 64; /* a longer run in one of two buckets is as good as impossible */
    *shared = function->width == 1 || scalar_compare(lower, upper) == 0;
    bool is_decimal = lower->kind == TYPE_DECIMAL;
    if (*shared || (!is_decimal && scalar_form_of(lower->kind) != HOLDS_INTEGER))
        return OK;
    scalar value = *lower, first, bucket;
    TRY(transform_apply(function, lower, &first, err));
    for (int i = 0; i < most_tries && !*shared; i++) {
        if (is_decimal)
            value.decimal++;
        else
            value.integer++;
        TRY(transform_apply(function, &value, &bucket, err));
        if (scalar_compare(&bucket, &first) != 0)
            return OK;
        *shared = scalar_compare(&value, upper) == 0;
    }
    return OK;
}

static status check_bucket(const transform *function, const schema_field *source, const char *path,
                           const scalar *lower, const scalar *upper, error *err) {
    bool shared = false;
    TRY(share_a_bucket(function, lower, upper, &shared, err));
    if (shared)
        return OK;
    SCRATCH(work);
    buf name = buf_make(&work, MIB);
    for (const char *at = path; *at; at++) {
        if (*at == '`' || *at == '\\')
            buf_char(&name, '\\');
        buf_char(&name, *at);
    }
    const char *quoted = NULL;
    TRY(buf_finish(&name, "a column's name", &quoted, err));
    unproven(source, "has several values, and bounds say nothing about their buckets", err);
    error_advise(err,
                 "write one value per file: in ClickHouse, INSERT INTO FUNCTION "
                 "file('FOLDER/{_partition_id}.parquet') PARTITION BY "
                 "hex(SHA1(toString(assumeNotNull(`%s`)))) "
                 "SELECT * FROM file('FILE')",
                 quoted);
    return ERR_INVALID;
}

status file_partition_value(const transform *function, const schema_field *source, const char *path,
                            const file_column *column, int64_t row_count, scalar *value,
                            error *err) {
    *value = (scalar){.is_null = true};
    if (!column || column->null_count == row_count)
        return OK;
    scalar lower, upper, last;
    if (!type_fit_bounds(column, &source->type, &lower, &upper))
        return unproven(source, "has no usable bounds; write statistics, and shorter values", err);
    TRY(check_nulls(source, column, err));
    if (!transform_preserves_order(function))
        TRY(check_bucket(function, source, path, &lower, &upper, err));
    if (scalar_form_of(lower.kind) == HOLDS_REAL)
        TRY(check_reals(source, column, err));
    TRY(transform_apply(function, &lower, value, err));
    TRY(transform_apply(function, &upper, &last, err));
    if (scalar_compare(value, &last) != 0)
        return FAIL(
            err, ERR_INVALID,
            "the file spans partitions: the bounds of column '%s' fall in different ones; %s",
            source->name, ONE_PER_FILE);
    if (value->kind == TYPE_STRING && !utf8_valid(value->bytes))
        return FAIL(err, ERR_INVALID, "column '%s' holds a string that is not UTF-8", source->name);
    return OK;
}
