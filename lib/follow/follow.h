/* Jobs that keep ClickHouse tables and views in step with Iceberg tables. A job has a thread of its
 * own. Others may only read its `metrics`, unless it starts them itself (table_polls.h). */
#ifndef ICEFENCE_FOLLOW_FOLLOW_H
#define ICEFENCE_FOLLOW_FOLLOW_H

#include "clickhouse/server.h"
#include "clickhouse/statement.h"
#include "follow/job_type.h"
#include "table/resolve.h"

#include <pthread.h>
#include <stdatomic.h>

enum {
    FOLLOW_MOST_JOBS = 256
};

typedef struct {
    _Atomic int64_t active;  /* 1 while this process holds the job's lock */
    _Atomic int64_t failing; /* 1 if its last poll failed */
    _Atomic int64_t interval_us;
    _Atomic int64_t polls;
    _Atomic int64_t failures;
    _Atomic int64_t changes; /* swaps, refreshes and steps */
    _Atomic int64_t rows;
    _Atomic int64_t snapshots_behind;
    _Atomic int64_t current_at_us; /* when the last poll began that left nothing to do */
    _Atomic int64_t purge_overdue;
    const char *_Atomic refused_for; /* the fault_name that stops the job, or NULL */
} job_metrics;

typedef struct {
    bool dry_run; /* report statements instead of running them, and take no lock */
    bool rebuild; /* append and mirror jobs start over, once */
    /* Takes one line. It is called from the jobs' threads. */
    void (*report)(const follow_job *job, bool is_failure, const char *line);
    atomic_bool stopping;
} follow_options;

struct follow_job {
    /* From its [job.NAME] section. */
    const char *name;
    const job_type *type;
    const pairs *settings;
    table_ref source; /* without a table's name, a whole namespace */
    sql_table target; /* no name for a namespace; no database either if a refresh pins nothing */
    VECTOR(sql_table) views;
    clickhouse_server server;
    const char *state_path; /* its files in the state folder begin with this */

    client *client;
    follow_options *options;
    job_metrics metrics;
    arena lock;
    bool runs_forever;
    struct catalog_pace *pace;
    int64_t paced_tables;
    struct table_polls *tables; /* NULL unless it has many */
    /* A poll of many tables may lower the first, which starts as the poll's own time. With the
     * second it says that only some failed, and that those back off by themselves. */
    int64_t checked_up_to_us;
    bool failed_in_part;
    bool asked_to_rebuild; /* by follow_ask_to_rebuild */
    bool rebuilt;
    deadline next_gc; /* of a maintain job */
    /* What a job last caught up with, and until when it trusts that without asking. */
    uint64_t settled_state;
    deadline settled_until;
    /* The snapshot that its target last held in full; 0 for none. */
    int64_t copied_snapshot_id;
    bool knows_copied;
    /* What job_drop_keeps_files last found, and when. */
    pthread_mutex_t probing;
    bool drop_keeps_files;
    int64_t probed_at_us;
};

typedef VECTOR(follow_job *) follow_jobs;

/* The jobs in `names`, or all of them if that is empty. They and their locks end with `owner`. */
status follow_jobs_of(arena *owner, client *from, const text_list *names, follow_options *options,
                      follow_jobs *out, error *err);

/* Brings the job up to date. ERR_EXISTS means that another follower on this host has its lock. */
status follow_once(follow_job *job, error *err);

/* Polls until `stopping`, backing off after failures and standing by while the lock is taken. */
void follow_forever(follow_job *job);

/* Why the job last failed in follow_forever, in any process of this host. */
const char *follow_last_failure(arena *scope, const follow_job *job);

/* Asks whichever follower on this host runs the job to start over at its next poll. */
status follow_ask_to_rebuild(const follow_job *job, error *err);

/* Whether that request is still open. */
bool follow_is_asked_to_rebuild(const follow_job *job);

/* Prometheus' text format. */
void follow_write_metrics(buf *out, const follow_jobs *jobs);

/* What comes before the value in that format, for a metric such as "lag_seconds". */
void follow_write_series(buf *out, const char *name, const follow_job *job);

#endif
