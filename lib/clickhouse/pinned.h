/* Writes the SQL that points ClickHouse's own Iceberg reader at one snapshot. The reader gets
 * either the table's folder and the name of one metadata file, or a URL of the gateway. In the
 * first case the SQL also repairs what the reader gets wrong; in the second the gateway does. */
#ifndef ICEFENCE_CLICKHOUSE_PINNED_H
#define ICEFENCE_CLICKHOUSE_PINNED_H

#include "clickhouse/faults.h"
#include "storage/storage.h"

/* The named collection that holds the gateway's key. */
#define GATEWAY_COLLECTION "icefence"

/* A SELECT holds this if it reads another snapshot than its metadata file's head. */
#define PINNED_SNAPSHOT_SQL "getSetting('iceberg_snapshot_id') != "

/* How ClickHouse reaches the table's files. */
typedef struct {
    const object_store *store; /* only its address is used */
    const char *collection;    /* the named collection with the keys; NULL for the server's own */
    const char *cluster;       /* NULL to read on one node */
} engine_access;

/* Both locations have passed storage_locate. */
typedef struct {
    engine_access access;
    const char *gateway_url; /* or NULL; with it, the store and the locations are not used */
    const table_metadata *metadata;
    location folder;
    location metadata_file;
    const snapshot *snapshot;        /* NULL for no rows */
    const schema *schema;            /* of the result */
    bool head_differs;               /* the file's own head is, or may be, another snapshot */
    const reader_findings *findings; /* of the snapshot; all but pinned_check need them */
    /* For pinned_select only. Both are NULL or SQL, and may use the reader's virtual columns. */
    const char *extra_columns; /* ", expression AS _iceberg_name" for each */
    const char *condition;
} pinned_table;

/* Refuses, with ERR_UNSUPPORTED, a table that the reader cannot open. The two writers below call
 * it, and also refuse what the findings say it would misread; their `out` needs a buf_check. */
status pinned_check(const pinned_table *table, error *err);

/* One SELECT with the columns of `table->schema`. */
status pinned_select(buf *out, const pinned_table *table, error *err);

/* "IcebergS3(...) SETTINGS ...", to follow ENGINE = . An engine table reads the file's own head in
 * the current schema, with nothing between the reader and a query's filter; so it equals the SELECT
 * only if pinned_engine_suffices. */
status pinned_engine(buf *out, const pinned_table *table, error *err);
bool pinned_engine_suffices(const pinned_table *table);

#endif
