/* Reads and writes a partitioning or a sort order as users spell them.
 *
 *     partitioning := term, ...
 *     sort order   := term [ASC | DESC] [NULLS FIRST | NULLS LAST], ...
 *     term         := column | identity(column) | bucket(N, column) | truncate(N, column)
 *                   | year(column) | month(column) | day(column) | hour(column) | void(column)
 *
 * Blank text has no terms. */
#ifndef ICEFENCE_ICEBERG_LAYOUT_TEXT_H
#define ICEFENCE_ICEBERG_LAYOUT_TEXT_H

#include "iceberg/definition.h"

/* These give what `table` has already where it is the same, and otherwise take its next free ids.
 * `table` is NULL for a new one. The result borrows from it. */
status partition_spec_from_text(arena *scope, const char *text, const data_type *columns,
                                const table_metadata *table, partition_spec *out, error *err);
status sort_order_from_text(arena *scope, const char *text, const data_type *columns,
                            const table_metadata *table, sort_order *out, error *err);

/* The highest partition field id that `table`, which may be NULL, has given out. */
int32_t last_partition_id(const table_metadata *table);

/* NULL when memory runs out. */
const char *partition_spec_text(arena *scope, const partition_spec *spec, const data_type *columns);
const char *sort_order_text(arena *scope, const sort_order *order, const data_type *columns);

#endif
