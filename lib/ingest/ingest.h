/* Commits batches of data files to a branch, exactly once. The commands, SQL and the C API all come
 * through here. docs/ingestion.md has the rules. */
#ifndef ICEFENCE_INGEST_INGEST_H
#define ICEFENCE_INGEST_INGEST_H

#include "commit/overwrite.h"
#include "ingest/batch_id.h"
#include "table/client.h"

enum {
    COMMIT_MOST_BATCHES = 1000
};

typedef enum {
    BATCH_FAILED, /* see `failure`; its code is ERR_UNKNOWN if the batch may have landed */
    BATCH_COMMITTED,
    BATCH_REPLAYED, /* it had been committed before */
    BATCH_EMPTY,    /* it has no rows, and no id to record */
} batch_outcome;

/* "failed", "committed", "already_committed" or "empty". */
const char *batch_outcome_name(batch_outcome outcome);

/* Files that land together or not at all. */
typedef struct {
    batch_id id;
    text_list files; /* locations and patterns; none only to take over an epoch */
    bool upload;     /* they are local, and are copied into the table's data folder */

    /* The result. */
    batch_outcome outcome;
    int64_t snapshot_id; /* where it landed; ABSENT if nowhere, or if that is no longer known */
    int64_t file_count;  /* added by this call */
    int64_t row_count;
    ancestry in_branch; /* of a replay: whether the branch still descends from that snapshot */
    error failure;
    char warning[ERROR_MESSAGE_SIZE]; /* empty, or what the sender of a batch that did not fail
                                         should know */
} batch;

/* All zeroes is the default. */
typedef struct {
    bool create;            /* a missing table gets the schema of the files */
    int32_t format_version; /* of such a table; 0 for 2 */
    bool own;               /* registered files may be deleted if the catalog refuses them */
    bool for_sql;           /* only tables in sql.tables, and files under their staging prefix */
    bool patient;           /* waits also for a catalog or store that is down from the start */
    bool is_stream;         /* more batches follow at once, so room is left for other writers */
    deadline limit;         /* if set, ends the work before commit.retry.total-timeout-ms does */
    partition_overwrite *overwrite; /* if set, the one batch replaces the partitions of its files */
    commit_progress progress;
} commit_options;

/* Commits in one snapshot all the batches that can be, and gives each its result. A refused batch
 * holds up only the later ones of its writer. Fails if the commit as a whole does. */
status commit_batches(client *from, const table_ref *table, const commit_options *options,
                      batch *batches, size_t count, error *err);

/* The same for one batch, failing as it does. */
status commit_batch(client *from, const table_ref *table, const commit_options *options, batch *one,
                    error *err);

#endif
