/* What `compact` and `delete` share. Each chooses files; this has ClickHouse copy their rows, and
 * commits the new files in place of the old in one snapshot. A run that is killed leaves the table
 * as it was or as it should be, and at most some orphans. */
#ifndef ICEFENCE_UPKEEP_REWRITER_H
#define ICEFENCE_UPKEEP_REWRITER_H

#include "commit/rewrite.h"
#include "upkeep/file_rows.h"
#include "upkeep/rewrite_groups.h"

/* All zeroes is the default. */
typedef struct {
    const clickhouse_server *server; /* may be NULL if no file has to be read */
    slice where;                     /* see iceberg/filter.h */
    bool dry_run;
    bool accepts_null_loss; /* see fidelity.h */
    int64_t target_bytes;
    int64_t timeout_ms; /* of each query */
    commit_progress progress;
} rewrite_options;

typedef struct {
    int64_t snapshot_id; /* ABSENT unless one has landed */
    bool has_work;
    removal_report removed;
    int64_t rewritten_files; /* of those removed; the rest were dropped whole */
    int64_t added_files;
    int64_t added_bytes;
    int64_t deleted_rows; /* by the filter; ABSENT if dropped files had deleted rows already */
    /* Removed files outside the folders in which `expire` deletes, and the first of them. */
    int64_t files_not_owned;
    char first_not_owned[LOCATION_MOST_BYTES + 1];
} rewrite_report;

/* What there is to choose from, and the choice. */
typedef struct {
    arena *scope;
    file_reading reading;
    const filter *where; /* or NULL */
    live_files live;     /* those that may match it */
    delete_index deletes;
    int64_t target_bytes;

    rewrite_groups groups; /* to copy */
    table_files dropped;   /* to remove without a copy */
    bool merges_manifests;
} rewrite_choice;

typedef struct {
    bool deletes_matches; /* the rows that match `where` are left out */
    status (*choose)(const void *context, const rewrite_options *options, rewrite_choice *choice,
                     error *err);
    const void *context;
} rewrite_kind;

/* After a conflict it starts over, a few times. ERR_UNKNOWN if the commit may yet land; after any
 * other failure the table is unchanged. */
status rewrite_table(client *from, const table_ref *table, const rewrite_kind *kind,
                     const rewrite_options *options, rewrite_report *report, error *err);

#endif
