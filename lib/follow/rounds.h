/* The loop of the jobs that copy rows. A round reads the ledger, and has the job's type take at
 * most one step. Rounds follow each other until the job has caught up. */
#ifndef ICEFENCE_FOLLOW_ROUNDS_H
#define ICEFENCE_FOLLOW_ROUNDS_H

#include "follow/ledger.h"

enum {
    PLANNING_TIMEOUT_MS = 10 * 60 * 1000
};

/* The ledger is read before the catalog is asked, so a head behind it is never an honest one. */
typedef struct {
    arena *scope;
    follow_job *job;
    ledger book;
    target_table target;
    /* The rest is for the type to set. */
    resolved_table table;
    bool caught_up;     /* with `table` */
    int64_t settled_ms; /* how long it then goes without a round, if the table stays as it is */
} job_round;

/* A job type's `poll`. */
status rounds_poll(follow_job *job, status (*take_step)(job_round *at, error *err), error *err);

/* Whether the target is the table that the cursor speaks of. */
bool round_owns_target(const job_round *at);

/* The present position, as the start of a step from this table into this target. */
ledger_step round_next_step(const job_round *at);

/* ledger_advance, with the metrics. */
status round_commit(job_round *at, ledger_step *step, int64_t *rows, error *err);

status round_commit_offer(job_round *at, error *err);

/* Obeys --rebuild, by a step that changes no row. It only makes every follower reload next, so a
 * long reload never has to win a race against short steps. */
status round_start_over(job_round *at, ledger_step *step, error *err);

#endif
