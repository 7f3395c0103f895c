/* Reads chosen data files of any retained snapshot, with that snapshot's deletes applied, under any
 * plan. Each row says which file it is from, and where it is in that file. */
#ifndef ICEFENCE_PLAN_SNAPSHOT_ROWS_H
#define ICEFENCE_PLAN_SNAPSHOT_ROWS_H

#include "plan/delete_index.h"

/* Int64 columns. A mirror stores them, so their values must never change. The position is true, or
 * else -1, which it can be only in a file without snapshot_rows_has_positions. */
#define FILE_NUMBER_COLUMN "_iceberg_file_number"
#define POSITION_COLUMN "_iceberg_file_position"

/* A hash of the file's path. */
int64_t file_number(const table_file *file);

typedef struct {
    client *client;
    const resolved_table *table; /* gives the schema, and the deadline */
    const snapshot *at;          /* NULL for an empty table */
    live_files live;
    delete_index equality_deletes;
    bool trusts_bounds;
    size_t depth; /* see distinct_depth; 0 until it is needed */
} snapshot_rows;

/* With `needs_statistics`, the files have theirs. */
status snapshot_rows_open(arena *scope, client *from, const resolved_table *table,
                          const snapshot *at, bool needs_statistics, snapshot_rows *out,
                          error *err);

/* ClickHouse numbers only the rows of Parquet files. Its Iceberg reader also miscounts them past a
 * row that an equality delete removed, so no such delete may match the file. */
status snapshot_rows_has_positions(const snapshot_rows *of, const table_file *file, bool *answer,
                                   error *err);

/* Appends a SELECT of the table's columns and, if `numbered`, the two above. There is at least one
 * file. It fails with ERR_LIMIT if the text does not fit; discard what was appended then. */
status snapshot_rows_select(buf *out, snapshot_rows *of, const table_file *files, size_t count,
                            bool numbered, error *err);

/* The same for all the files, without numbers. The text names none of them. */
status snapshot_rows_select_all(buf *out, const snapshot_rows *of, error *err);

#endif
