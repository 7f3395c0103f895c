/* Keeps an append job's target from merging while a column is renamed in it (clone.h says why).
 *
 * The target is the user's table, with their detached parts and their own changes, so no clone can
 * take its place. Each clause here is a step of its own, and so takes effect exactly once. */
#ifndef ICEFENCE_FOLLOW_MERGE_PAUSE_H
#define ICEFENCE_FOLLOW_MERGE_PAUSE_H

#include "follow/ledger.h"

/* The ALTER clause that would change the target's state. The other is NULL. */
typedef struct {
    const char *pause;
    const char *resume;
} merge_clauses;

status merge_clauses_of(arena *scope, const follow_job *job, merge_clauses *out, error *err);

/* Waits until the target's running merges and its mutations are done. */
status merges_drain(const ledger *book, error *err);

#endif
