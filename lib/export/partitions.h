/* Has ClickHouse divide rows by partition, and count each. Other code includes data_writer.h
 * instead. */
#ifndef ICEFENCE_EXPORT_PARTITIONS_H
#define ICEFENCE_EXPORT_PARTITIONS_H

#include "export/parquet_files.h"
#include "export/row_sql.h"

enum {
    WRITE_MOST_PARTITIONS = 50 * 1000
};

/* A partition field that is not NULL in every row. */
typedef struct {
    size_t position; /* in the spec */
    row_value source;
    type_kind result;
} partition_key;

typedef struct {
    const partition_spec *spec;
    VECTOR(partition_key) keys;
    VECTOR(row_value) reals;
    const char *key_columns; /* "EXPRESSION AS NAME, " for each column that holds a key */
    const char *key_names;   /* "NAME, NAME" */
} partitioning;

/* `spec` may have no fields, and all rows are then one partition. */
status partitioning_of(arena *scope, const data_type *columns, const partition_spec *spec,
                       partitioning *out, error *err);

/* A query with a row for each partition that `from` has. Its last cells are those of `more`, which
 * is empty or starts with a comma. */
const char *partitions_query(arena *scope, const partitioning *how, const char *from,
                             const char *more);

/* The number of cells before those. */
size_t partitions_cell_count(const partitioning *how);

typedef struct {
    const char *condition; /* on the key columns */
    int64_t rows;
    row_facts facts;
} counted_partition;

/* Reads a row of that query. ERR_UNSUPPORTED if our own transforms disagree with ClickHouse. */
status partition_parse(arena *scope, const partitioning *how, const char *const *cells,
                       counted_partition *out, error *err);

#endif
