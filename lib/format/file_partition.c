#include "format/file_partition.h"

#include "format/transform.h"
#include "format/type_fit.h"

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

status file_partition_value(const transform *function, const schema_field *source,
                            const file_column *column, int64_t row_count, scalar *value,
                            error *err) {
    *value = (scalar){.is_null = true};
    if (!column || column->null_count == row_count)
        return OK;
    scalar lower, upper, last;
    if (!type_fit_bounds(column, &source->type, &lower, &upper))
        return unproven(source, "has no usable bounds; write statistics, and shorter values", err);
    TRY(check_nulls(source, column, err));
    if (!transform_preserves_order(function) && scalar_compare(&lower, &upper) != 0)
        return unproven(source,
                        "has several values, and bounds say nothing about their buckets; write one "
                        "value per file",
                        err);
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
