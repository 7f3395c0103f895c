/* Applies Iceberg's partition transforms, such as day and bucket, to single values. Registering
 * uses them to find a file's partition, and planning to skip partitions. */
#ifndef ICEFENCE_ICEBERG_TRANSFORM_H
#define ICEFENCE_ICEBERG_TRANSFORM_H

#include "iceberg/partition_spec.h"
#include "iceberg/value.h"

/* False for an unknown transform. */
bool transform_accepts(const transform *function, type_kind source);

/* ERR_UNSUPPORTED unless the transform accepts the type. `day` gives a date. */
status transform_result_type(const transform *function, const data_type *source, data_type *result,
                             error *err);

/* The type of a partition field's values; ERR_UNSUPPORTED also if `columns` lacks its source. */
status partition_field_type(const partition_field *field, const schema *columns, data_type *result,
                            error *err);

/* Whether a <= b implies f(a) <= f(b), so that equal results at both bounds hold for all between.
 * True for all but bucket and unknown transforms. */
bool transform_preserves_order(const transform *function);

/* Null gives null. Bytes are borrowed from `value`. ERR_UNSUPPORTED unless the transform accepts
 * the type; ERR_LIMIT if the result does not fit its type. */
status transform_apply(const transform *function, const scalar *value, scalar *result, error *err);

#endif
