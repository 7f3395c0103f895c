/* The folders that belong to a table: where its data and metadata files go, and its staging
 * prefixes, under which SQL users write the files that they then register. */
#ifndef ICEFENCE_COMMIT_STAGING_H
#define ICEFENCE_COMMIT_STAGING_H

#include "table/resolve.h"

/* An item of sql-writers, written NAME or NAME=FOLDER. */
typedef struct {
    const char *name; /* a final * stands for any rest */
    location folder;  /* that the batch's files must be in; its `uri` is NULL for any */
} sql_writer;

/* From the [table.REFERENCE] section of the config. */
typedef struct {
    location_list prefixes; /* staging-prefix; empty if there is none */
    bool owned;             /* staging-owned: the files there are handed over, and gc covers them */
    bool may_replace;       /* sql-replace-partitions: from SQL, they may replace partitions */
    bool limits_writers;    /* sql-writers is set */
    VECTOR(sql_writer) writers;
} table_staging;

/* An owned prefix that overlaps a prefix of another table is ERR_CONFIG. */
status staging_of(arena *scope, const client *from, const table_ref *table, table_staging *out,
                  error *err);

bool staging_holds(const table_staging *staging, const location *file);

/* ERR_DENIED unless SQL may commit these files as a batch of `writer`. */
status staging_check_writer(const table_staging *staging, const char *writer,
                            const location_list *files, error *err);

/* The config gives a prefix to a table's name, and after a rename that name may mean another table.
 * So a table records each owned prefix that it has files in, as the value of a property that starts
 * with this, and gc on another table keeps those files. */
#define STAGING_PROPERTY_PREFIX "icefence.staging."

/* Adds to `properties` the records that `table` lacks for `files`. */
status staging_record(arena *scope, const table_staging *staging, const table_metadata *table,
                      const location_list *files, pairs *properties, error *err);

typedef struct {
    location data;     /* write.data.path, else data/ in the table's folder */
    location metadata; /* write.metadata.path, else metadata/ */
} table_folders;

status table_folders_of(arena *scope, const table_reply *table, table_folders *out, error *err);

#endif
