/* Turns the rows of a ClickHouse SELECT into data files of an Iceberg table. ClickHouse computes
 * Parquet and returns it over HTTP, so it needs no key that can write to the store. The files are
 * split by partition and by size, sorted as the table asks, and carry its field ids.
 *
 * Nothing here commits. The files have new names in the table's data folder, so those of a run that
 * dies are orphans, which gc collects. Safe to call from several threads, each with its own arena.
 */
#ifndef ICEFENCE_EXPORT_DATA_WRITER_H
#define ICEFENCE_EXPORT_DATA_WRITER_H

#include "clickhouse/server.h"
#include "commit/snapshot_commit.h"

typedef struct {
    client *client;
    const resolved_table *table;
    const clickhouse_server *server;

    /* Gives each of `columns` by name, as its clickhouse_type; a time is in microseconds. It has no
     * FORMAT clause. conversion.h makes such a SELECT from any other. */
    const char *select;
    pairs settings;     /* for the queries that run `select` */
    int64_t timeout_ms; /* of each query; 0 for the server's `timeout-ms` */

    /* The rest may be zero. */

    /* A struct; by default the current schema's. It may add reserved fields, such as _row_id. */
    const data_type *columns;
    const partition_spec *spec; /* by default the table's default spec */
    int64_t target_bytes;       /* by default the table's write.target-file-size-bytes */

    /* Says that `select` gives the same rows each time, and that all are in `partition`, which has
     * a value for each field of the spec. It is then run twice: to count, and to write. Otherwise
     * it is run once, into a temporary table, from which each partition is read. */
    bool one_partition;
    const partition_value *partition;
    /* With `one_partition`, a count that the caller has taken saves the first run. A float column
     * then gets bounds only if its id is in `without_nan`. */
    bool counted;
    int64_t expected_rows;
    field_ids without_nan;

    bool dry_run;             /* does all but upload; the files must not be committed */
    commit_progress progress; /* counts rows */
} write_request;

typedef struct {
    data_file file; /* complete, for change_add_file */
    location where;
} written_file;

/* All zeroes is empty. It borrows nothing from the request. */
typedef struct {
    VECTOR(written_file) files;
    int64_t rows; /* as the footers say, and as a query of its own counted */
    int64_t bytes;

    /* What the files were written for. */
    const char *table_uuid;
    int32_t schema_id;
    int32_t spec_id;
    bool seen_in_store; /* private */
} written_files;

/* No rows give no files. A failure deletes what was written, as far as it can. */
status write_data_files(arena *scope, const write_request *request, written_files *out, error *err);

/* For an operation's `plan`: adds the files to the attempt, and guards them against gc. Fails with
 * ERR_FENCED if the table or its schema is no longer the one that they were written for.
 * `data_sequence_number` is as for change_add_file. */
status written_files_plan(written_files *written, snapshot_commit *commit, commit_plan *plan,
                          int64_t data_sequence_number, error *err);

/* Runs such an operation on the request's table, and deletes the files if they cannot land. */
status written_files_commit(arena *scope, const write_request *request,
                            const written_files *written, snapshot_commit *commit, error *err);

/* Deletes the files, as far as it can. Never call it after a commit of them gave OK with a
 * snapshot, or ERR_UNKNOWN. */
void written_files_discard(const written_files *written, const storage *store);

#endif
