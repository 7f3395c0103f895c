/* Turns the Parquet that one query returns into data files in the store. Other code includes
 * data_writer.h instead. */
#ifndef ICEFENCE_EXPORT_PARQUET_FILES_H
#define ICEFENCE_EXPORT_PARQUET_FILES_H

#include "export/data_writer.h"
#include "export/spool.h"
#include "ingest/file_binding.h"

#include <pthread.h>

/* What the queries of one write share. It points into itself, so it cannot be copied. */
typedef struct {
    const write_request *request;
    const data_type *columns;
    int64_t target_bytes;
    int32_t sort_order_id;
    pairs settings;     /* that shape the Parquet */
    int64_t total_rows; /* for progress */

    /* Private. */
    schema written_schema;
    partition_spec no_spec;
    table_metadata layout;
    location folder;
    pthread_mutex_t mutex; /* guards the rest */
    file_binder *binder;
    arena *scope;
    written_files *out;
} file_maker;

/* `scope` gets the results, and until the last file is made nothing else may allocate in it. */
status file_maker_open(file_maker *self, arena *scope, const write_request *request,
                       written_files *out, error *err);

/* What ClickHouse has counted in the rows that a spool has some or all of. */
typedef struct {
    const partition_value *partition;
    size_t partition_count;
    field_ids without_nan;
} row_facts;

/* Safe to call from several threads. `*rows` is what the footer says. */
status file_maker_store(file_maker *self, const spool *parquet, const row_facts *facts,
                        int64_t *rows, error *err);

#endif
