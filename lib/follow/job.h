/* What the follower offers to the code of a job type (job_type.h): reading its section, changing
 * ClickHouse, and reporting. These functions obey --dry-run, so a type seldom has to. */
#ifndef ICEFENCE_FOLLOW_JOB_H
#define ICEFENCE_FOLLOW_JOB_H

#include "follow/follow.h"

/* For a type's `configure`. A missing key is ERR_CONFIG. */
status job_require(const follow_job *job, const char *key, const char **value, error *err);

/* Reads `table` into the job's source. */
status job_read_table(arena *owner, follow_job *job, error *err);

/* Reads `target`, which must be there. */
status job_read_target(arena *owner, follow_job *job, error *err);

/* Says what the job has done. A dry run has done nothing, and stays silent. */
void job_report(const follow_job *job, const char *format, ...) PRINTF_LIKE(2, 3);

/* How long to wait after one more failure in a row, beyond the usual interval. */
int64_t job_backoff_ms(const follow_job *job, int earlier_failures);

/* Whether it was asked to start over, and has yet to. */
static inline bool job_is_rebuilding(const follow_job *job) {
    return (job->options->rebuild || job->asked_to_rebuild) && !job->rebuilt;
}

/* Ends that. */
void job_has_started_over(follow_job *job);

/* Runs a statement that changes something, sending it at most once; a dry run only reports it. A
 * NULL statement is taken for a failed allocation. One with an id waits until that id is free. */
status job_change(const follow_job *job, const char *sql, error *err);
status job_change_with(const follow_job *job, clickhouse_query query, error *err);

/* Creates the database unless it exists, so that the grant is needed only if it does not. */
status job_ensure_database(const follow_job *job, const char *database, const char *on_cluster,
                           error *err);

/* Refuses a SELECT that this server would answer from the wrong snapshot. */
status job_check_select(const follow_job *job, const char *sql, error *err);

/* Resolves the table of a job and pins its target to that, unless it is pinned there already. */
status attach_target(arena *scope, follow_job *job, resolved_table *table, error *err);

#endif
