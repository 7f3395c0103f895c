/* Batch ids, and where a table remembers them.
 *
 * A free-form id is remembered in the summary of its snapshot, so for as long as that is kept. A
 * numbered id, written writer=NAME,batch=NUMBER[,epoch=NUMBER], is remembered for ever, by its
 * writer's highest number, in a table property that changes only in commits that move the branch.
 */
#ifndef ICEFENCE_INGEST_BATCH_ID_H
#define ICEFENCE_INGEST_BATCH_ID_H

#include "base/digest.h"
#include "base/map.h"
#include "commit/ancestry.h"

/* The table property that sets the window of free-form ids. */
#define BATCH_WINDOW_PROPERTY "icefence.batch-id.window-ms"

enum {
    BATCH_WINDOW_DEFAULT_MS = 24 * 3600 * 1000,
    BATCH_ID_MOST_BYTES = 512,
    WRITER_NAME_MOST_BYTES = 128,
};

/* Whether expiry must keep `candidate`, on a branch or not, because it holds a free-form id that is
 * still within the window. A window that does not parse is ERR_INVALID. */
status batch_window_keeps(const table_metadata *table, const snapshot *candidate, int64_t now_ms,
                          bool *keep, error *err);

/* All zeroes is a batch without an id. */
typedef struct {
    const char *text;   /* the canonical spelling, without the epoch */
    const char *writer; /* NULL for a free-form id */
    int64_t number;     /* ABSENT in an id that only takes over an epoch */
    int64_t epoch;      /* 0 if none was given */
} batch_id;

/* Empty text gives no id. */
status batch_id_parse(arena *scope, slice text, batch_id *out, error *err);
status batch_id_numbered(arena *scope, const char *writer, int64_t number, int64_t epoch,
                         batch_id *out, error *err);

/* What a branch remembers, plus what the commit being built adds. Set the first three members. */
typedef struct {
    arena *scope;
    const table_metadata *table; /* with all its snapshots */
    const char *branch;
    bool changed; /* there is something to record, which takes a snapshot even without files */
    map writers;
    map records;
    bool snapshots_read[2];
} batch_ledger;

typedef enum {
    BATCH_UNSEEN,
    BATCH_SEEN,
    BATCH_PASSED, /* its writer has gone past this number, and nothing says that it landed */
} batch_standing;

typedef struct {
    batch_standing standing;
    int64_t snapshot_id; /* where it landed, if that is still known; else ABSENT */
    ancestry in_branch;  /* of that snapshot */
    bool in_this_commit; /* seen only because ledger_add was called for it */
} batch_history;

/* `files` identifies the batch's files. An id seen with others is ERR_EXISTS, and an epoch that was
 * taken over ERR_FENCED. */
status ledger_find(batch_ledger *ledger, const batch_id *id, const digest *files,
                   batch_history *out, error *err);

/* The newest batch of a writer on the ledger's branch. */
typedef struct {
    int64_t number; /* ABSENT if it has none */
    int64_t epoch;
    int64_t snapshot_id; /* or ABSENT */
    ancestry in_branch;
} last_batch;

status ledger_last_batch(batch_ledger *ledger, const char *writer, last_batch *out, error *err);

/* Records an unseen batch, and its epoch. `id` is borrowed. */
status ledger_add(batch_ledger *ledger, const batch_id *id, const digest *files, error *err);

/* Records the id's epoch, if it is a new one. */
status ledger_take_over(batch_ledger *ledger, const batch_id *id, error *err);

/* Adds what the commit of `snapshot_id` must write. No other commit gives a property that value. */
status ledger_write(const batch_ledger *ledger, int64_t snapshot_id, pairs *summary,
                    pairs *properties, error *err);

#endif
