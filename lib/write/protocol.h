/* Drives the commit machine: does the work that each state names, against the real catalog. */
#ifndef ICEFENCE_WRITE_PROTOCOL_H
#define ICEFENCE_WRITE_PROTOCOL_H

#include "write/evidence.h"

typedef struct commit_run commit_run;
struct commit_run {
    client *client;
    catalog *catalog;
    table_ref table;    /* `ref` is the branch */
    bool all_snapshots; /* how the caller loads the table, so that looks can share its cache */
    commit_machine machine;
    deadline due; /* no new round starts after this */
    journal_slot slot;
    bool recovery_may_send; /* the journal on disk may say SLOT_SENT */
    const commit_attempt *attempt;
    arena turn; /* ends as soon as the attempt has been sent */

    /* Does the work of COMMIT_PREPARING, setting `attempt` and recording it with journal_begin.
     * NULL for a commit that was sent earlier, which is settled and never rebuilt. */
    commit_event (*prepare)(commit_run *run, error *err);
    /* Called when the attempt is proven not to land. Once the machine is over it must delete all
     * that was written, and says whether it did; before, the next attempt may reuse files. */
    bool (*discard)(commit_run *run);
    void *context;
};

/* Reads the commit.retry.* settings of the catalog, and those of the table where `table` is not
 * NULL and the config has none. Returns the total timeout. */
int64_t commit_retry_settings(const catalog *in, const table_metadata *table, retry_policy *policy);

/* The deadline of one request to the catalog, which may lie past `due`. */
deadline commit_request_due(const commit_run *run);

/* EVENT_PASSING_FAULT for a failure that waiting may cure, and otherwise EVENT_LASTING_FAULT. */
commit_event commit_fault(status failure);

/* What one exchange with the commit route says. */
commit_event commit_reply_event(status sent, const http_response *response);

/* OK if the machine ends in COMMIT_LANDED or COMMIT_UNNEEDED. ERR_UNKNOWN leaves the files and the
 * journal as they are. Any other failure means that the table is unchanged. */
status commit_run_to_end(commit_run *run, error *err);

#endif
