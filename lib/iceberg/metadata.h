/* A typed, read-only view of table metadata in format v1, v2 or v3. */
#ifndef ICEFENCE_ICEBERG_METADATA_H
#define ICEFENCE_ICEBERG_METADATA_H

#include "iceberg/partition_spec.h"
#include "iceberg/schema.h"

#define MAIN_BRANCH "main"

/* Stands for an absent snapshot id, schema id, row id, count or retention setting. */
enum {
    ABSENT = -1
};

typedef struct {
    int64_t id;
    int64_t parent_id;       /* or ABSENT */
    int64_t sequence_number; /* 0 in v1 */
    int64_t timestamp_ms;
    int64_t first_row_id;      /* or ABSENT */
    int64_t added_rows;        /* or ABSENT */
    int32_t schema_id;         /* or ABSENT */
    const char *manifest_list; /* NULL if a v1 snapshot has `manifests` in `source` instead */
    const json *source;
} snapshot;

typedef struct {
    const char *name;
    int64_t snapshot_id;
    bool is_tag;
    int64_t max_ref_age_ms;        /* or ABSENT */
    int64_t max_snapshot_age_ms;   /* or ABSENT */
    int64_t min_snapshots_to_keep; /* or ABSENT */
} snapshot_ref;

typedef struct {
    int32_t format_version;
    const char *uuid; /* lower case; "" in a v1 table without one */
    const char *location;
    int64_t last_sequence_number;
    int64_t last_updated_ms;
    int64_t next_row_id;         /* ABSENT before v3 */
    int64_t current_snapshot_id; /* or ABSENT */
    int32_t last_column_id;
    pairs properties;

    schema *schemas;
    size_t schema_count;
    const schema *current_schema;

    partition_spec *specs;
    size_t spec_count;
    const partition_spec *default_spec;

    snapshot *snapshots; /* in the order of the file */
    size_t snapshot_count;
    uint32_t *snapshot_slots; /* the index behind metadata_snapshot */
    size_t snapshot_slot_count;

    snapshot_ref *refs; /* includes a `main` that current-snapshot-id only implies */
    size_t ref_count;

    text_list previous_files; /* metadata-log, oldest first */
    const json *source;
} table_metadata;

/* The members that the view never looks into, as raw paths for json_parse_padded. `prefix` is ""
 * for a metadata file and "metadata." for a catalog's reply. */
#define METADATA_RAW_PATHS(prefix)                                                                 \
    prefix "snapshots.*.summary", prefix "snapshot-log", prefix "statistics",                      \
        prefix "partition-statistics"

/* Checks the shape, not whether refs and snapshots agree. The result borrows from `node`. An
 * unknown format version is ERR_UNSUPPORTED. */
status metadata_parse(arena *scope, const json *node, table_metadata *out, error *err);

/* Parses a metadata file, plain or gzip, of at most `limit` bytes once expanded. `contents` must be
 * padded like a buf's, and outlive the result. */
status metadata_parse_file(arena *scope, slice contents, size_t limit, table_metadata *out,
                           error *err);

status snapshot_parse(const json *node, snapshot *out, error *err);

/* These return NULL if there is none. */
const snapshot *metadata_snapshot(const table_metadata *table, int64_t id);
const snapshot_ref *metadata_ref(const table_metadata *table, const char *name);
const schema *metadata_schema(const table_metadata *table, int32_t id);
const partition_spec *metadata_spec(const table_metadata *table, int32_t id);

/* The snapshot's summary; empty if it has none. */
status snapshot_summary(arena *scope, const snapshot *in, pairs *summary, error *err);

/* The number of live rows, or ABSENT where deletes or a missing total make it inexact. */
int64_t summary_exact_records(const pairs *summary);

#endif
