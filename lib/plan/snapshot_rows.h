/* Reads chosen data files of any retained snapshot, with that snapshot's deletes applied, under any
 * plan. Each row says which file it is from, and where it is in that file. */
#ifndef ICEFENCE_PLAN_SNAPSHOT_ROWS_H
#define ICEFENCE_PLAN_SNAPSHOT_ROWS_H

#include "plan/table_files.h"

/* Int64 columns. A mirror stores them, so their values must never change. The position is -1 in a
 * file that is not Parquet. */
#define FILE_NUMBER_COLUMN "_iceberg_file_number"
#define POSITION_COLUMN "_iceberg_file_position"

/* A hash of the file's path. */
int64_t file_number(const table_file *file);

typedef struct {
    client *client;
    const resolved_table *table; /* gives the schema, and the deadline */
    const snapshot *at;          /* NULL for an empty table */
    live_files live;
    size_t depth; /* see distinct_depth; 0 until it is needed */
} snapshot_rows;

/* With `needs_statistics`, the files have theirs. */
status snapshot_rows_open(arena *scope, client *from, const resolved_table *table,
                          const snapshot *at, bool needs_statistics, snapshot_rows *out,
                          error *err);

/* Appends a SELECT of the table's columns and, if `numbered`, the two above. There is at least one
 * file. It fails with ERR_LIMIT if the text does not fit; discard what was appended then. */
status snapshot_rows_select(buf *out, snapshot_rows *of, const table_file *files, size_t count,
                            bool numbered, error *err);

/* The same for all the files, without numbers. The text names none of them. */
status snapshot_rows_select_all(buf *out, const snapshot_rows *of, error *err);

#endif
