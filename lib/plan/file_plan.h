/* Reads a set of a table's data files as plain files, without ClickHouse's Iceberg reader. */
#ifndef ICEFENCE_PLAN_FILE_PLAN_H
#define ICEFENCE_PLAN_FILE_PLAN_H

#include "plan/table_files.h"

/* The values of _iceberg_file and _iceberg_row, which are the same in every reader. */
#define SQL_FILE_ID "CAST(replaceRegexpOne(_path, '^/', ''), 'String')"
#define SQL_ROW_ID "CAST(_row_number, 'Int64')"

typedef struct {
    const table_file *files;
    size_t count;        /* may be 0 */
    table_files deletes; /* that may apply to them */
    /* Applies the deletes in SQL. That is slower than the Iceberg reader, so it is only for tables
     * that the reader gets wrong; without this, deletes make the plan decline. */
    bool is_repair;
    bool labelled; /* adds _iceberg_snapshot_id and _iceberg_sequence_number, from their labels */
    bool row_ids;  /* then adds _iceberg_file and _iceberg_row */
    bool may_have_equality_deletes;
} file_plan;

/* The columns of the result: those of `table->schema`, and those that the plan adds. */
status file_plan_columns(arena *scope, const resolved_table *table, const file_plan *plan,
                         data_type *out, error *err);

/* Appends a SELECT of the files' rows, with the names and types of the pinned reader. It fails as
 * file_list_select does. */
status file_plan_select(buf *out, const manifest_source *source, const resolved_table *table,
                        const file_plan *plan, error *err);

#endif
