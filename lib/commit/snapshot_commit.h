/* A commit that adds a snapshot to a branch.
 *
 * An operation is a table of functions that says what changes, what else it asserts, and how it is
 * validated against other commits; append.c is an example. For each attempt, this file loads the
 * table, asks the operation, has the producer build the snapshot, records the attempt in the
 * journal and writes its files. protocol.c then sends it. On a quiet table that takes one load, one
 * round of uploads, one fsync and the commit. */
#ifndef ICEFENCE_COMMIT_SNAPSHOT_COMMIT_H
#define ICEFENCE_COMMIT_SNAPSHOT_COMMIT_H

#include "commit/attempt.h"
#include "commit/outputs.h"
#include "commit/producer.h"
#include "commit/request.h"
#include "commit/turn.h"
#include "commit/validation.h"

/* What an operation wants of one attempt. Allocate in `change.scope`. */
typedef struct {
    snapshot_change change;
    bool needed_without_files; /* otherwise a change of no files makes no commit */
    pairs properties;          /* of the table, to set */
    /* One of `properties` whose value no other commit gives it, or NULL. It still proves the
     * outcome after the snapshot has expired. */
    const char *witness;
    new_files uploads;        /* added files that the commit must write */
    location_list registered; /* added files that are in the store already */
    read_set *read;           /* what the change depends on; one that removes files has it */
} commit_plan;

typedef struct snapshot_commit snapshot_commit;

typedef struct {
    const char *name; /* in the summary: "append", "overwrite", "delete" or "replace" */
    /* Says what changes, on top of `commit->base`. Called for each attempt. */
    status (*plan)(snapshot_commit *commit, commit_plan *plan, error *err);

    /* The rest may be NULL. */

    /* Adds requirements to those on the table, the branch, the schema and the spec. */
    void (*require)(snapshot_commit *commit, commit_request *request);
    /* For `may_create`. Sets `*exists`, unless there is nothing to commit. */
    status (*create_table)(snapshot_commit *commit, bool *exists, error *err);
    /* For `has_guests`, once an attempt could not be built: leaves the others' work out. */
    void (*drop_guests)(snapshot_commit *commit);
} snapshot_operation;

struct snapshot_commit {
    /* Set these, and zero the rest. */
    const snapshot_operation *operation;
    void *context;
    bool needs_history; /* `plan` has a `read`, or reads more snapshots than the refs have */
    bool may_create;    /* a missing table */
    bool for_sql;       /* only tables in sql.tables */
    bool patient;       /* waits also for a catalog or store that is down from the start */
    deadline limit;     /* if set, ends the work before commit.retry.total-timeout-ms does */
    commit_progress progress;
    commit_turn *turn; /* if set, the caller's place in the host's line, which the caller leaves */
    bool has_guests; /* it commits for writers behind it too, so it stays first after a conflict */

    /* For the operation's functions. The first three stay valid after the commit. */
    commit_run run;
    table_staging staging;
    table_metadata first_seen; /* only the uuid and properties, as first loaded */
    resolved_table table;
    commit_base base;

    /* Results. */
    bool created;        /* the table was missing at first */
    int64_t snapshot_id; /* ABSENT unless one has landed */
    int64_t exchange_ms; /* how long its last attempt took to load the table and to send */

    /* Private. */
    int64_t sent_us;
    new_files reusable; /* of the last attempt's files, those that the next may use again */
    arena *scope;
    int64_t storage_ms;
    added_manifests added;
    commit_outputs outputs;
    arena attempt_scope;
    arena slot_scope;
    commit_attempt record;
    journaled_attempt attempt;
};

/* OK if the snapshot has landed or was not needed. After ERR_UNKNOWN its files and its journal
 * entry are kept for recovery. After any other failure the table has no new snapshot. */
status snapshot_commit_run(arena *scope, client *from, const table_ref *table,
                           snapshot_commit *commit, error *err);

/* For `plan`: allows the time to read and write this many files, of this many uploaded bytes. */
void snapshot_commit_expect(snapshot_commit *commit, size_t files, int64_t bytes);

/* For `plan`, before long work: lets other writers of this host go first. */
void snapshot_commit_yield(snapshot_commit *commit);

#endif
