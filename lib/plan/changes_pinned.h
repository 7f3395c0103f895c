/* A step of an incremental read through the pinned reader, for files that a list cannot read. */
#ifndef ICEFENCE_PLAN_CHANGES_PINNED_H
#define ICEFENCE_PLAN_CHANGES_PINNED_H

#include "clickhouse/pinned.h"
#include "plan/file_plan.h"

typedef enum {
    PINNED_WHOLE,    /* every file of the snapshot */
    PINNED_LISTED,   /* the plan's files; ERR_LIMIT if their names do not fit */
    PINNED_APPENDED, /* those that its parent lacks, which ClickHouse must scan to find out */
} pinned_share;

/* Appends a SELECT like file_plan_select's, of files of `at`, and labelled with it. */
status changes_pinned_select(buf *out, client *from, const resolved_table *table,
                             const snapshot *at, const file_plan *plan, pinned_share share,
                             error *err);

/* The reader, pinned to any retained snapshot, with what it would get wrong there. */
status pinned_table_at(arena *scope, client *from, const resolved_table *table, const snapshot *at,
                       pinned_table *out, error *err);

/* How many last segments of a path it takes to tell all of a snapshot's files apart. */
status distinct_depth(const table_files *live, size_t *depth, error *err);

/* A condition on the end of `_path` that picks the plan's files from those of `at`. The first
 * `spare` segments of a path are not used. */
status write_listed_paths(buf *out, const client *from, const resolved_table *table,
                          const snapshot *at, const file_plan *plan, size_t spare, error *err);

/* The same, for a caller that knows the depth. */
status write_path_condition(buf *out, const table_file *files, size_t count, size_t depth,
                            size_t spare, error *err);

/* Appends the column _iceberg_row, as the Iceberg reader gives it. */
void write_reader_row_id(buf *out, const file_plan *plan);

/* Refuses a table with a column that hides a virtual column which these reads need. */
status check_virtual_columns(const table_metadata *table, error *err);

#endif
