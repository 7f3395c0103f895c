/* Manifests and manifest lists: reading v1, v2 and v3, and writing v2 and v3. A number that a file
 * leaves out is ABSENT, and bytes that it leaves out have `data == NULL`. */
#ifndef ICEFENCE_ICEBERG_MANIFEST_MANIFEST_H
#define ICEFENCE_ICEBERG_MANIFEST_MANIFEST_H

#include "iceberg/metadata.h"

/* Past one of these, a file is refused with ERR_LIMIT. */
enum {
    MANIFEST_MOST_BYTES = 256 * 1024 * 1024,        /* as stored, and per decompressed block */
    MANIFEST_MOST_PLAIN_BYTES = 1024 * 1024 * 1024, /* decompressed, and again once decoded */
    MANIFEST_MOST_ENTRIES = 4 * 1000 * 1000,        /* also the rows of a list */
    MANIFEST_MOST_COLUMNS = 100 * 1000,
};

typedef struct {
    int32_t field_id;
    int64_t size; /* bytes on disk */
    int64_t value_count;
    int64_t null_count;
    int64_t nan_count;
    slice lower; /* see scalar_decode */
    slice upper;
} column_stats;

typedef struct {
    int32_t field_id; /* the partition field's */
    slice value;      /* see scalar_decode; `data == NULL` is a null */
} partition_value;

typedef enum {
    CONTENT_DATA = 0,
    CONTENT_POSITION_DELETES = 1, /* deletion vectors too */
    CONTENT_EQUALITY_DELETES = 2,
} file_content;

typedef struct {
    file_content content;
    int32_t sort_order_id;
    const char *path;   /* as written: pass it through storage_locate */
    const char *format; /* upper case, as in "PARQUET" */
    int64_t record_count;
    int64_t size;
    const partition_value *partition;
    size_t partition_count;
    const column_stats *columns; /* in no order */
    size_t column_count;
    const int64_t *split_offsets;
    size_t split_count;
    const int64_t *equality_ids;
    size_t equality_count;
    slice key_metadata;
    const char *referenced_data_file; /* or NULL */
    int64_t first_row_id;
    int64_t content_offset;
    int64_t content_size;
} data_file;

typedef enum {
    ENTRY_EXISTING = 0,
    ENTRY_ADDED = 1,
    ENTRY_DELETED = 2,
} entry_status;

/* After reading, inherited values are filled in. Write ABSENT to have a value inherited. */
typedef struct {
    entry_status status;
    int64_t snapshot_id;
    int64_t sequence_number;
    int64_t file_sequence_number; /* may stay ABSENT in an old entry that is not ENTRY_ADDED */
    data_file file;
} manifest_entry;

typedef enum {
    MANIFEST_DATA = 0,
    MANIFEST_DELETES = 1,
} manifest_content;

typedef struct {
    bool contains_null;
    int8_t contains_nan; /* 0, 1 or ABSENT */
    slice lower;
    slice upper;
} partition_summary;

/* A row of a manifest list. Counts are ABSENT only in v1. */
typedef struct {
    const char *path;
    int64_t length;
    int32_t spec_id;
    manifest_content content;
    int64_t sequence_number;
    int64_t min_sequence_number;
    int64_t added_snapshot_id;
    int64_t added_files;
    int64_t existing_files;
    int64_t deleted_files;
    int64_t added_rows;
    int64_t existing_rows;
    int64_t deleted_rows;
    const partition_summary *partitions; /* in the order of the spec's fields; NULL if left out */
    size_t partition_count;
    slice key_metadata;
    int64_t first_row_id;
} manifest_file;

typedef struct {
    const manifest_file *files;
    size_t count;
} manifest_list;

typedef struct {
    int32_t spec_id;
    int32_t schema_id; /* of the table when it was written, or ABSENT */
    int64_t length;    /* of the file as read */
    bool is_loose;     /* it lacks something that Java always writes, and that readers can infer */
    const manifest_entry *entries;
    size_t count;
} manifest;

/* These have every optional member absent. */
column_stats column_stats_make(int32_t field_id);
data_file data_file_make(void);
manifest_file manifest_file_make(void);

/* ENTRY_ADDED, with everything inherited. */
manifest_entry manifest_entry_added(const data_file *file);

/* These return NULL if there is none. */
const column_stats *data_file_column(const data_file *file, int32_t field_id);
const partition_value *data_file_partition(const data_file *file, int32_t field_id);
/* The value of a column by which `spec`, which may be NULL, partitions the file unchanged. */
const partition_value *data_file_identity(const data_file *file, const partition_spec *spec,
                                          int32_t column_id);

/* The columns of a position delete file. */
enum {
    DELETED_PATH_FIELD_ID = 2147483546,
    DELETED_POSITION_FIELD_ID = 2147483545
};

/* The bounds of the paths that a position delete file names. False if its manifest has none. */
bool deleted_paths(const data_file *deletes, slice *lower, slice *upper);

/* The path that it names, if its manifest proves that it names only one. Else `data` is NULL. */
slice position_deletes_only_path(const data_file *deletes);

/* Reading. Results do not borrow from the arguments. */

typedef enum {
    MANIFEST_WHOLE,
    MANIFEST_NO_STATS, /* without `columns` and `split_offsets`: never write such entries back */
} manifest_detail;

status manifest_list_parse(arena *scope, slice contents, manifest_list *out, error *err);

/* `row` is the manifest's row in its list, from which entries inherit. */
status manifest_parse(arena *scope, slice contents, const manifest_file *row,
                      manifest_detail detail, manifest *out, error *err);

typedef VECTOR(int32_t) field_ids;

/* The same, but data files keep statistics only for `columns`, unless that is NULL. Never write
 * such entries back. */
status manifest_parse_for(arena *scope, slice contents, const manifest_file *row,
                          manifest_detail detail, const field_ids *columns, manifest *out,
                          error *err);

/* Sets the six counts of `row`, as a v1 row needs before it goes into a newer list. */
void manifest_file_count(manifest_file *row, const manifest_entry *entries, size_t count);

/* Writing. */

typedef struct {
    int32_t format_version; /* 2 or 3 */
    manifest_content content;
    const schema *columns;
    const partition_spec *spec;
} manifest_layout;

/* Encodes a manifest and describes it in `row`. The caller sets `row->path`. Its sequence numbers
 * and snapshot id are left for manifest_list_write, so one row serves every attempt of a commit.
 * To carry an entry over, set its status to ENTRY_EXISTING and change nothing else. A spec with an
 * unknown transform, or a source that `columns` lacks, is ERR_UNSUPPORTED. */
status manifest_write(arena *scope, const manifest_layout *layout, const manifest_entry *entries,
                      size_t count, slice *contents, manifest_file *row, error *err);

typedef struct {
    int32_t format_version; /* 2 or 3 */
    int64_t snapshot_id;
    int64_t parent_id; /* or ABSENT */
    int64_t sequence_number;
    int64_t first_row_id; /* v3: the table's next-row-id */
} manifest_list_header;

/* Rows from manifest_write take the header's snapshot id and sequence number; rows carried over
 * keep theirs. In v3, data manifests without a first row id are given one, and `added_rows` is the
 * snapshot's `added-rows`; in v2 it is ABSENT. A row with ABSENT counts is ERR_INVALID. */
status manifest_list_write(arena *scope, const manifest_list_header *header,
                           const manifest_list *list, slice *contents, int64_t *added_rows,
                           error *err);

#endif
