/* A snapshot's files and partitions, as `files`, `partitions` and their SQL functions list them. It
 * reads manifests alone, so rows are counted before deletes. */
#ifndef ICEFENCE_PLAN_INVENTORY_H
#define ICEFENCE_PLAN_INVENTORY_H

#include "plan/table_files.h"

typedef struct {
    const manifest_entry **files; /* data files and delete files, oldest first */
    size_t file_count;
    int32_t spec_id;
    VECTOR(pair) values; /* by partition field, as text; a NULL value is a null */
    int64_t data_files;
    int64_t records;
    int64_t bytes; /* of the data files */
    int64_t delete_files;
    int64_t delete_records;
} listed_partition;

typedef VECTOR(listed_partition) inventory;

/* Sorted by spec and value. With a filter, only the files that may hold matching rows count. */
status inventory_load(arena *scope, const client *from, const resolved_table *table,
                      slice filter_text, inventory *out, error *err);

/* "data", "position_deletes" or "equality_deletes". */
const char *file_content_name(file_content content);

#endif
