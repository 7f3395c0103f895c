/* A sort order says how writers should order the rows within each of a table's files. */
#ifndef ICEFENCE_ICEBERG_SORT_ORDER_H
#define ICEFENCE_ICEBERG_SORT_ORDER_H

#include "iceberg/metadata.h"

typedef struct {
    int32_t source_id;
    transform transform;
    bool descending;
    bool nulls_first;
} sort_field;

/* All zeroes is unsorted, which always has the id 0. */
typedef struct {
    int32_t id;
    sort_field *fields;
    size_t field_count;
} sort_order;

/* The result borrows from `node`. */
status sort_order_parse(arena *scope, const json *node, sort_order *out, error *err);

/* The table's default order. */
status sort_order_of(arena *scope, const table_metadata *table, sort_order *out, error *err);

/* NULL when memory runs out. */
json *sort_order_to_json(arena *scope, const sort_order *order);

/* Compares the fields, not the ids. */
bool sort_order_equal(const sort_order *a, const sort_order *b);

#endif
