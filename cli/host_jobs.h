/* This host's jobs as a command sees them: which are configured, and what the process that runs
 * them says in its /metrics. */
#ifndef ICEFENCE_CLI_HOST_JOBS_H
#define ICEFENCE_CLI_HOST_JOBS_H

#include "follow/follow.h"

enum {
    METRICS_TIMEOUT_MS = 2000
};

#define START_TIME_METRIC "icefence_start_time_seconds"

bool has_jobs(const client *from);

/* The jobs that read or write any branch of that one table: those of `type`, or all if it is NULL.
 * They are not to be run. */
status jobs_on_table(arena *scope, client *from, const table_ref *table, const char *type,
                     follow_jobs *out, error *err);

/* NULL if nothing answers there. */
const char *metrics_at(arena *scope, const char *address);

/* The same, from the gateway's address. */
const char *service_metrics(arena *scope, const client *from);

/* ABSENT if `metrics` is NULL, or does not tell. */
int64_t service_started_ms(const char *metrics);

/* Numbers are ABSENT unless the metrics are those of the job's process. */
typedef struct {
    bool runs;
    bool fails;
    int64_t failures;
    int64_t lag_ms;
    int64_t interval_ms;
    int64_t snapshots_behind;
} job_state;

/* Goes by the job's lock if `metrics` is NULL, or is another process's. */
job_state job_state_of(const follow_job *job, const char *metrics);

#endif
