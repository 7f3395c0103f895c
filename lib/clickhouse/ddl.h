/* Definitions for users to run, derived from a table's columns. These have passed
 * clickhouse_check_types; `out` still needs a buf_check. */
#ifndef ICEFENCE_CLICKHOUSE_DDL_H
#define ICEFENCE_CLICKHOUSE_DDL_H

#include "clickhouse/statement.h"
#include "iceberg/schema.h"

/* A table NAME_rows, a refreshable view NAME_feed that appends the new rows of the Iceberg table
 * `reference` to it, and a view NAME to query. */
void ddl_incremental_view(buf *out, const char *reference, const data_type *columns,
                          const sql_table *view);

typedef struct {
    data_type keys; /* each a struct of columns of the table */
    data_type sums;
    int32_t schema_id;
} aggregates;

/* Finds the columns in two lists with commas, either of which may be NULL. ERR_INVALID for one that
 * the schema lacks, or that cannot be used so. */
status aggregates_of(arena *scope, const schema *table, const char *keys, const char *sums,
                     aggregates *out, error *err);

/* A table NAME_sums, a refreshable view NAME_feed that adds the change feed to it, and a view NAME
 * with each group's count and sums. */
void ddl_aggregate_view(buf *out, const char *reference, const aggregates *wanted,
                        const sql_table *view);

/* A SELECT of `source` in the types that `icefence register` accepts for these columns. */
void ddl_export_select(buf *out, const data_type *columns, const sql_table *source);

/* A database in which each table of `catalog_name` is read through the gateway at `address`. It
 * holds the key. */
void ddl_database(buf *out, const char *name, const char *catalog_name, const char *address,
                  const char *access_key, const char *secret_key);

#endif
