/* Settles the commits that writers on this host left in the journal when they died or gave up. One
 * that was never sent has its files deleted. Any other goes through the commit machine from
 * COMMIT_SETTLING: it is found in the table, sent again, or proven lost. It is never rebuilt. */
#ifndef ICEFENCE_COMMIT_RECOVER_H
#define ICEFENCE_COMMIT_RECOVER_H

#include "table/client.h"

typedef enum {
    RECOVERED_COMMITTED, /* it had landed, or landed when it was sent again */
    RECOVERED_REMOVED,   /* it can never land, and the files written for it are deleted */
    RECOVERED_RUNNING,   /* its writer is alive */
    RECOVERED_UNSETTLED, /* see `reason`; nothing was deleted unless it can never land */
    RECOVERED_ABANDONED, /* the same, and it was taken out of the journal */
} recovery_outcome;

/* "committed", "removed", "running", "unsettled" or "abandoned". */
const char *recovery_outcome_name(recovery_outcome outcome);

typedef struct {
    const char *table; /* these two are "", and the id is ABSENT, if the record is damaged */
    const char *branch;
    int64_t snapshot_id;
    recovery_outcome outcome;
    const char *reason; /* or NULL */
} recovery;

typedef VECTOR(recovery) recoveries;

typedef struct {
    const table_ref *only; /* or NULL for every table */
    bool abandon;          /* forget what cannot be settled, leaving its files to gc */
} recover_options;

/* Safe beside running writers. Registered data files are never deleted. */
status recover_commits(arena *scope, client *from, const recover_options *options, recoveries *out,
                       error *err);

/* The commits that may have been sent, and that no running writer is settling. Changes nothing. */
status recover_list_unknown(arena *scope, const client *from, recoveries *out, error *err);

#endif
