/* Keeps an append job's target from merging while a column is renamed in it (clone.h says why).
 *
 * The target is the user's table, with their detached parts and their own changes, so no clone can
 * take its place. Each clause here is a step of its own, and so takes effect exactly once. */
#ifndef ICEFENCE_FOLLOW_MERGE_PAUSE_H
#define ICEFENCE_FOLLOW_MERGE_PAUSE_H

#include "follow/ledger.h"

typedef struct {
    bool is_paused;
    const char *pause; /* ALTER clauses */
    const char *resume;
} merge_clauses;

status merge_clauses_of(arena *scope, const follow_job *job, merge_clauses *out, error *err);

/* ClickHouse renames nothing in a detached part, which would read as NULL once attached again. */
status require_no_detached_part(const follow_job *job, error *err);

/* Waits until the target's running merges and its mutations are done. It fails if the current step
 * is a rename that was killed before it reached every part. */
status merges_drain(const ledger *book, error *err);

#endif
