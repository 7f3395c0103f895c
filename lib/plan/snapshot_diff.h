/* How two snapshots of a table differ, file by file. They need not be related: either may be the
 * other's ancestor, or neither. The change feed and the mirror job both work from this. */
#ifndef ICEFENCE_PLAN_SNAPSHOT_DIFF_H
#define ICEFENCE_PLAN_SNAPSHOT_DIFF_H

#include "plan/snapshot_rows.h"

typedef VECTOR(int64_t) partition_numbers;

/* New equality deletes with the same key columns, and the data files that they may match. A delete
 * applies to the files that have its partition's number. */
typedef struct {
    data_type key; /* a struct of columns of the schema */
    table_files files;
    partition_numbers file_partitions;
    table_files deletes;
    partition_numbers delete_partitions;
} key_deletes;

/* Files that are in neither list hold the same rows in both snapshots. */
typedef struct {
    snapshot_rows *before;
    snapshot_rows *after;
    table_files gone; /* all their rows went */
    table_files came; /* all their rows came; a file may have gone and come */
    /* Files that stay, under other deletes. Rows went where `before` has a position that `after`
     * lacks. Those that lost a delete are also in `revived`, since rows may have come back. */
    table_files masked;
    table_files revived;
    /* Files that stay, and only gained equality deletes. Rows went where those match. */
    table_files keyed;
    VECTOR(key_deletes *) keys;
} snapshot_diff;

typedef struct {
    const filter *where; /* leaves out files that hold no matching row; or NULL */
    /* The columns by which the caller can find rows. NULL for none, so that no file is `keyed`. */
    const data_type *key_columns;
} diff_options;

/* Reads the manifests of both. Either snapshot may be NULL, for an empty table. */
status snapshot_diff_of(arena *scope, client *from, const resolved_table *table,
                        const snapshot *before, const snapshot *after, const diff_options *options,
                        snapshot_diff *out, error *err);

#endif
