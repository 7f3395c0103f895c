/* Runs a commit. This is the only code that sends to the catalog's commit route.
 *
 * It does the work that each state of the machine (machine.h) names, until the machine is over.
 * What differs between a commit that adds a snapshot (snapshot_commit.h) and one that only changes
 * metadata (metadata_commit.h) is a table of functions. New operations build on those two. */
#ifndef ICEFENCE_COMMIT_PROTOCOL_H
#define ICEFENCE_COMMIT_PROTOCOL_H

#include "commit/machine.h"
#include "table/resolve.h"

typedef struct commit_run commit_run;

typedef struct {
    /* The work of COMMIT_PREPARING: sets `request`. NULL if the machine never gets there. */
    commit_event (*prepare)(commit_run *run, error *err);
    /* What the body of a 200 says: EVENT_ACCEPTED only if it shows the commit. */
    commit_event (*read_reply)(commit_run *run, slice body, error *err);
    /* Loads the table, and gives an EVENT_SAW_*. If a load of only the refs' snapshots gives
     * EVENT_SAW_GAP, it is called again for all of them. */
    status (*look)(commit_run *run, bool all_snapshots, commit_event *seen, error *err);
    /* Called when the attempt is proven not to land. A failure means that it may be sent again
     * after all, which makes the outcome unknown. May be NULL. */
    status (*discard)(commit_run *run, error *err);
} commit_steps;

struct commit_run {
    const char *name; /* of the operation, for traces */
    const commit_steps *steps;
    void *context;
    client *client;
    catalog *catalog;
    table_ref table;    /* `ref` is the branch */
    bool all_snapshots; /* how a look loads the table first */
    commit_machine machine;
    deadline due;               /* no new round starts after this */
    int64_t request_timeout_ms; /* 0 for the catalog's timeout-ms */

    /* The current attempt. */
    const char *request;
    const char *idempotency_key; /* or NULL */
    int64_t began_ms;

    size_t sends;
    bool unanswered; /* some send got no clear answer */
    error answer;    /* to the last send */
    bool
        error_names_table; /* the last failure came from a load, whose errors start with the name */
};

/* Reads the commit.retry.* settings of the catalog, and those of the table where `table` is not
 * NULL and the config has none. Returns the total timeout. */
int64_t commit_retry_settings(const catalog *in, const table_metadata *table, retry_policy *policy);

/* The deadline of one request to the catalog, which may lie past `due`: a last request that was cut
 * short would turn a clean failure into doubt. */
deadline commit_request_due(const commit_run *run);

/* EVENT_PASSING_FAULT for a failure that waiting may cure, and otherwise EVENT_LASTING_FAULT. */
commit_event commit_fault(status failure);

/* Loads the table, whose branch need not exist. */
status commit_load(arena *scope, commit_run *run, resolve_options options, resolved_table *out,
                   error *err);

/* OK if the machine ends in COMMIT_LANDED or COMMIT_UNNEEDED. Otherwise it fails with the last
 * cause, and the state is COMMIT_FAILED or COMMIT_UNKNOWN. */
status commit_run_to_end(commit_run *run, error *err);

#endif
