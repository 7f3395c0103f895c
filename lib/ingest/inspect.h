/* Turns Parquet and ORC files into manifest entries, by their footers alone. The footers are read
 * once. They are then checked against the table (bound), which does no I/O and is repeated whenever
 * a conflict brings new table metadata. Every error names the file and the cause.
 * docs/file-formats.md has the rules. */
#ifndef ICEFENCE_INGEST_INSPECT_H
#define ICEFENCE_INGEST_INSPECT_H

#include "ingest/file_binding.h"
#include "storage/storage.h"

typedef struct {
    location where; /* its `uri` becomes the entry's path; may be changed before binding */
    int64_t size;
    int64_t row_count;
    const char *extension; /* "parquet" or "orc", by content */
    const struct footer *footer;
    bool is_copied; /* set by a caller that will give the table a copy under another name */
} inspected_file;

/* Called after each file, from any thread but one call at a time. */
typedef struct {
    void (*report)(void *context, size_t done, size_t total);
    void *context;
} inspect_progress;

/* Reads the footers concurrently, usually with one request each, into `out[0..count)`. `progress`
 * may be NULL. A damaged file is ERR_MALFORMED, an encrypted one ERR_UNSUPPORTED. */
status inspect_files(arena *scope, const storage *store, const location *files, size_t count,
                     const inspect_progress *progress, inspected_file *out, error *err);

/* The same for a whole file in memory. The result does not borrow from `contents`. */
status inspect_bytes(arena *scope, const location *where, slice contents, inspected_file *out,
                     error *err);

typedef struct {
    /* One per input, in order. A file without rows has record_count 0 and an all-null partition:
     * leave it out of the commit. */
    data_file *files;
    size_t count;
    /* The value that the same commit must give NAME_MAPPING_PROPERTY, or NULL to leave it alone. */
    const char *name_mapping;
    /* One line to show the user, or NULL: the files fit, but some reader mishandles a column. */
    const char *warning;
} bound_files;

/* Checks the files against the table's current schema and default spec. It also reads the table's
 * properties and format version, and nothing else. A file that does not fit is ERR_INVALID. The
 * result borrows from `files`. */
status inspect_bind(arena *scope, const table_metadata *table, const inspected_file *files,
                    size_t count, bound_files *out, error *err);

/* A schema that every file fits, for a new table of `format_version`. Its ids are those in the
 * files, if they have any, and must reach the catalog unchanged (add-schema under assert-create
 * keeps them; the create route renumbers). `last_column_id` is the highest of them. */
status inspect_infer_schema(arena *scope, const inspected_file *files, size_t count,
                            int32_t format_version, schema *out, int32_t *last_column_id,
                            error *err);

#endif
