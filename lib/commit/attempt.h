/* The life of an attempt that adds a snapshot, once it is in the journal: it is marked as sent,
 * judged by the catalog's reply or by the table, and taken out again. A running writer
 * (snapshot_commit.c) and recovery (recover.c) share this. */
#ifndef ICEFENCE_COMMIT_ATTEMPT_H
#define ICEFENCE_COMMIT_ATTEMPT_H

#include "commit/journal.h"
#include "commit/protocol.h"

typedef struct {
    const commit_attempt *record; /* NULL until there is one */
    journal_slot slot;
    bool recovery_may_send; /* the journal on disk may say SLOT_SENT */
} journaled_attempt;

/* Makes the record's request the one that `run` sends. */
void attempt_attach(const journaled_attempt *attempt, commit_run *run);

/* Call it once the attempt's files are complete, and send the request only if it succeeds. */
status attempt_mark_sent(journaled_attempt *attempt, error *err);

/* The work of commit_steps' `read_reply` and `look`. `table` is the table that the look loaded. */
commit_event attempt_read_reply(const journaled_attempt *attempt, const commit_run *run, slice body,
                                error *err);
status attempt_look(arena *scope, const journaled_attempt *attempt, commit_run *run,
                    bool all_snapshots, resolved_table *table, commit_event *seen, error *err);

/* Keeps recovery from sending the request. Delete the attempt's files only if this succeeds. */
status attempt_withdraw(journaled_attempt *attempt, error *err);

/* Takes it out of the journal. If that fails, recovery comes to the same conclusion later. */
void attempt_forget(const journaled_attempt *attempt);

/* commit_run_to_end. ERR_UNKNOWN leaves the files and the journal as they are. */
status attempt_run_to_end(const journaled_attempt *attempt, commit_run *run, error *err);

#endif
