/* Lists a snapshot's files from its manifests: all the live ones, or those that it added. Every
 * path has been checked against the allowed locations (R7). */
#ifndef ICEFENCE_PLAN_TABLE_FILES_H
#define ICEFENCE_PLAN_TABLE_FILES_H

#include "iceberg/filter.h"
#include "table/manifest_io.h"
#include "table/resolve.h"

typedef struct {
    const manifest_entry *entry;
    const data_file *file;      /* the entry's */
    int32_t manifest_schema_id; /* or ABSENT */
    const partition_spec *spec; /* NULL if the table no longer has it */
    location where;
    const snapshot *label; /* the snapshot that an incremental read reports for its rows */
} table_file;

typedef VECTOR(table_file) table_files;

/* False when memory runs out. */
bool table_files_add(arena *scope, table_files *files, const table_file *file);

/* Reads the table's manifests through the client's cache. */
manifest_source manifest_source_of(const client *from, const resolved_table *table);

typedef struct {
    table_files files;       /* in the order of the manifests, so the same on every call */
    table_files deletes;     /* empty if none of them can remove a row of `files` */
    table_files all_deletes; /* the same, even then */
    size_t manifests_read;
    size_t manifests_total;
} live_files;

/* The files of `of` that may hold rows matching `where`, which may be NULL. With a filter, and for
 * delete files, statistics are read whatever `detail` says. */
status live_files_load(arena *scope, const manifest_source *source, const table_metadata *table,
                       const snapshot *of, const filter *where, manifest_detail detail,
                       live_files *out, error *err);

/* How much of each manifest to read for a file list of these columns. Statistics are needed only
 * where a column may hold NaNs. */
manifest_detail detail_for_list(const data_type *columns);

/* Appends the files that `of` itself added. It reads only the manifests that `of` wrote. */
status added_files_load(arena *scope, const manifest_source *source, const table_metadata *table,
                        const snapshot *of, table_files *out, error *err);

#endif
