/* Exports the rows of any SELECT to a branch, in one snapshot. */
#ifndef ICEFENCE_EXPORT_EXPORT_H
#define ICEFENCE_EXPORT_EXPORT_H

#include "clickhouse/server.h"
#include "commit/overwrite.h"
#include "ingest/ingest.h"

/* An export job on the same branch. The table knows of one only after its first commit. */
typedef struct {
    const char *writer;
    const char *cursor;
    const char *start_after; /* or NULL */
} known_job;

typedef struct {
    const clickhouse_server *server;
    const char *select;
    int64_t timeout_ms; /* of each query */
    bool replace_partitions;
    bool ahead_of_job; /* lets those have rows that an export job has not reached */
    VECTOR(known_job) jobs;
    bool dry_run;
    commit_progress progress;

    /* Set `batch.id`, or leave it empty. The rest of these are the result. */
    batch batch;
    int64_t bytes;
    partition_overwrite overwrite;
} export_request;

/* A batch id stands for the text of the SELECT: with another one it is ERR_EXISTS. */
status export_select(arena *scope, client *from, const table_ref *table, export_request *request,
                     error *err);

#endif
