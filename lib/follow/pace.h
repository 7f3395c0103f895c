/* How often a catalog is polled. The jobs that follow it share its max-polls-per-second, so that an
 * idle follower costs the catalog no more for a thousand tables than for a hundred. */
#ifndef ICEFENCE_FOLLOW_PACE_H
#define ICEFENCE_FOLLOW_PACE_H

#include "follow/follow.h"

/* Joins the pace of the job's catalog, which is among those of `others` if one of them has it. */
status pace_join(arena *owner, follow_job *job, const catalog *polled, const follow_jobs *others,
                 error *err);

/* Says how many tables the job polls now; it starts with one. */
void pace_set_tables(follow_job *job, int64_t count);

/* The time in which the catalog allows one poll of every followed table. */
int64_t pace_round_us(const follow_job *job);

/* Sleeps until `due`, or until the follower is told to stop. */
void pace_wait(const follow_job *job, deadline due);

#endif
