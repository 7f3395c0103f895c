/* Finds the delete files that may apply to a data file, by the rules of Iceberg's scan planning. It
 * looks only at manifest entries, so a file that it finds may still delete none of the rows. */
#ifndef ICEFENCE_PLAN_DELETE_INDEX_H
#define ICEFENCE_PLAN_DELETE_INDEX_H

#include "base/map.h"
#include "plan/table_files.h"

/* Bytes that are equal for two files exactly if they have the same spec and partition values. A
 * file whose spec the table no longer has is ERR_UNSUPPORTED. */
status partition_key(arena *scope, const table_metadata *table, const table_file *file, slice *key,
                     error *err);

/* Whether position deletes may name the data file that its manifest calls `path`. */
bool position_deletes_may_name(const data_file *deletes, const char *path);

/* False if the bounds of a key column prove that no row of `data` has a deleted key. */
bool equality_deletes_may_match(const table_metadata *table, const data_file *deletes,
                                const data_file *data);

typedef struct {
    const table_metadata *table;
    table_files deletes;
    map by_path; /* each value lists places in `deletes` */
    map by_partition;
} delete_index;

/* The index borrows from `table` and `deletes`. */
status delete_index_build(arena *scope, const table_metadata *table, const table_files *deletes,
                          delete_index *out, error *err);

/* Counts the delete files that may apply to `data`, and sets their places in `marks`. Either result
 * may be NULL. */
status delete_index_find(const delete_index *index, const table_file *data, bool *marks,
                         size_t *count, error *err);

#endif
