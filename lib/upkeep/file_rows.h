/* Has ClickHouse read chosen files of a table, for the commands that rewrite files or look for rows
 * in them. They are read as a file list, which is the reader that R8 repairs tables with. */
#ifndef ICEFENCE_UPKEEP_FILE_ROWS_H
#define ICEFENCE_UPKEEP_FILE_ROWS_H

#include "clickhouse/server.h"
#include "commit/outputs.h"
#include "plan/table_files.h"

enum {
    REWRITE_DEFAULT_TIMEOUT_MS = 3600 * 1000,
    FILE_SELECT_MOST_BYTES = 64 * 1024 * 1024
};

typedef struct {
    client *client;
    resolved_table table; /* its store allows as long as a query */
    const clickhouse_server *server;
    int64_t timeout_ms; /* of each query */
    pairs settings;     /* for each query that holds a SELECT from here */
} file_reading;

/* Resolves the table. `timeout_ms` may be 0, for the default. */
status file_reading_open(arena *scope, client *from, const table_ref *table,
                         const clickhouse_server *server, int64_t timeout_ms, bool all_snapshots,
                         file_reading *out, error *err);

/* The files of `of`, which may be NULL, that may hold rows matching `where`. */
status file_reading_list(arena *scope, const file_reading *reading, const snapshot *of,
                         const filter *where, live_files *out, error *err);

/* Runs a SELECT whose rows have `column_count` cells. */
status file_reading_run(arena *scope, const file_reading *reading, const buf *sql,
                        size_t column_count, clickhouse_result *out, error *err);

/* The columns of a rewritten file: the table's, and in v3 those of row lineage. */
status rewritten_columns(arena *scope, const resolved_table *table, data_type *out, error *err);

/* A file to read: one of the table's, or a bundle (see bundles.h) with the rows of `members`. */
typedef struct {
    table_file file;
    table_files members;
} row_source;

typedef VECTOR(row_source) row_sources;

/* Appends each of `files` as it is. */
status row_sources_of(arena *scope, const table_files *files, row_sources *out, error *err);

/* Appends a SELECT of those columns for the rows of `sources` that `deletes` leave. */
status live_rows_select(buf *out, const file_reading *reading, const row_sources *sources,
                        const table_files *deletes, error *err);

/* Refuses files that ClickHouse cannot read rightly. It asks ClickHouse nothing. */
status check_readable(const file_reading *reading, const table_files *files,
                      const table_files *deletes, error *err);

/* Appends a condition that is 1 for a row that matches, and never NULL. No reader sees through it,
 * so no row is skipped by statistics. */
status write_match(buf *out, const filter *where, error *err);

/* Counts the matching rows that each file stores, with those that delete files hide. Equality
 * delete files can be searched too. `*counts` has one number per file. */
status count_stored_matches(arena *scope, const file_reading *reading, const table_files *files,
                            const filter *where, const commit_progress *progress, int64_t **counts,
                            error *err);

#endif
