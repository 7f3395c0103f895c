/* Runs a job of any type. It takes the job's lock, calls its type's poll function at every
 * interval, backs off after failures, and counts what happened for the metrics. It also sends
 * the jobs' statements to ClickHouse. */
#include "base/file.h"
#include "base/random.h"
#include "clickhouse/pinned.h"
#include "clickhouse/sql.h"
#include "follow/job.h"
#include "follow/pace.h"
#include "follow/table_polls.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

enum {
    DEFAULT_POLL_MS = 250,
    DEFAULT_LONGEST_BACKOFF_MS = 30 * 1000,
    DEFAULT_STEP_TIMEOUT_MS = 3600 * 1000,
    ID_STILL_RUNNING = 216
};

/* With a profile's values for these, a statement would succeed without doing what it says. */
static const pair literal_changes[] = {
    {"alter_sync", "1"},
    {"create_if_not_exists", "0"},
    {"data_type_default_nullable", "0"},
    {"distributed_ddl_output_mode", "throw"},
    {"ignore_drop_queries_probability", "0"},
    {"restore_replace_external_engines_to_null", "0"},
    {"restore_replace_external_table_functions_to_null", "0"},
};

void job_report(const follow_job *job, const char *format, ...) {
    if (job->options->dry_run)
        return;
    char text[ERROR_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    error line; /* makes it one line of UTF-8 */
    error_set(&line, OK, "%s", text);
    job->options->report(job, false, line.message);
}

status job_change_with(const follow_job *job, clickhouse_query query, error *err) {
    TRY_ALLOC(query.sql, err);
    if (job->options->dry_run) {
        job->options->report(job, false, query.sql);
        return OK;
    }
    SCRATCH(scope);
    pairs settings = {0};
    for (size_t i = 0; i < COUNT_OF(literal_changes); i++)
        TRY_ALLOC(pairs_add(&scope, &settings, literal_changes[i].key, literal_changes[i].value),
                  err);
    TRY_ALLOC(pairs_merge(&scope, &settings, &query.settings), err);
    /* A SELECT fits a query, but a wide table's definition, cursor or column lists may not. */
    if (strlen(query.sql) >= SQL_MOST_BYTES) {
        const char *size = text_format(&scope, "%zu", strlen(query.sql) + KIB);
        TRY_ALLOC(size && pairs_set(&scope, &settings, "max_query_size", size), err);
    }
    query.settings = settings;
    query.timeout_ms = pairs_int(job->settings, "step-timeout-ms", DEFAULT_STEP_TIMEOUT_MS);
    deadline due = deadline_in(query.timeout_ms);
    for (int attempt = 0;; attempt += attempt < 30) {
        clickhouse_result reply;
        status result = clickhouse_run(&scope, &job->server, &query, &reply, err);
        if (reply.exception_code != ID_STILL_RUNNING || job->options->stopping ||
            !sleep_before(due, backoff_ms(attempt, 10, 1000)))
            return result;
    }
}

status job_change(const follow_job *job, const char *sql, error *err) {
    return job_change_with(job, (clickhouse_query){.sql = sql}, err);
}

status job_ensure_database(const follow_job *job, const char *database, const char *on_cluster,
                           error *err) {
    SCRATCH(scope);
    clickhouse_result found;
    TRY(clickhouse_select(
        &scope, &job->server,
        sql_format(&scope, "SELECT engine FROM system.databases WHERE name = $q", database), 1,
        &found, err));
    if (found.row_count && !*on_cluster)
        return OK;
    return job_change(
        job, sql_format(&scope, "CREATE DATABASE IF NOT EXISTS $n$s", database, on_cluster), err);
}

/* In 25.8, iceberg_snapshot_id is ignored within a view or a subquery. Servers that have eval are
 * the oldest known to obey it. */
status job_check_select(const follow_job *job, const char *sql, error *err) {
    if (!strstr(sql, PINNED_SNAPSHOT_SQL))
        return OK;
    SCRATCH(scope);
    clickhouse_result found;
    TRY(clickhouse_select(&scope, &job->server,
                          "SELECT name FROM system.table_functions WHERE name = 'eval'", 1, &found,
                          err));
    if (found.row_count == 0)
        return FAIL(err, ERR_UNSUPPORTED,
                    "this reads a snapshot other than the metadata file's head, which needs "
                    "ClickHouse 26.7 or later");
    return OK;
}

static status take_lock(follow_job *job, error *err) {
    if (job->metrics.active || job->options->dry_run)
        return OK;
    SCRATCH(held);
    const char *path = text_format(&held, "%s.lock", job->state_path);
    TRY_ALLOC(path, err);
    TRY(file_make_parents(path, err));
    status result = file_lock(&held, path, true, deadline_in(0), err);
    if (result == ERR_TIMEOUT)
        return FAIL(err, ERR_EXISTS,
                    "another follower holds the lock %s, as icefence-serve.service does for each "
                    "job that it runs",
                    path);
    TRY(result);
    arena_adopt(&job->lock, &held);
    job->metrics.active = 1;
    return OK;
}

/* The file is empty: its name is all of its format. */
static const char *request_path(arena *scope, const follow_job *job) {
    return text_format(scope, "%s.rebuild.v1", job->state_path);
}

status follow_ask_to_rebuild(const follow_job *job, error *err) {
    SCRATCH(scope);
    const char *path = request_path(&scope, job);
    TRY_ALLOC(path, err);
    return file_replace(path, slice_of(""), err);
}

bool follow_is_asked_to_rebuild(const follow_job *job) {
    SCRATCH(scope);
    const char *path = request_path(&scope, job);
    return path && os->stat(path, &(file_info){0}) == 0;
}

static void take_request(follow_job *job) {
    bool asked = job->type->can_rebuild && follow_is_asked_to_rebuild(job);
    if (asked && !job->asked_to_rebuild) {
        job->rebuilt = false;
        job->settled_until = (deadline){0};
    }
    job->asked_to_rebuild = asked;
}

/* From here on the cursor orders the reload, and any follower finishes it. */
void job_has_started_over(follow_job *job) {
    SCRATCH(scope);
    const char *path = job->asked_to_rebuild ? request_path(&scope, job) : NULL;
    job->rebuilt = true;
    if (path && !job->options->dry_run && os->remove(path) == 0)
        job->asked_to_rebuild = false;
}

static status poll_job(follow_job *job, error *err) {
    job->failed_in_part = false;
    TRY(take_lock(job, err));
    job->checked_up_to_us = os->monotonic_us();
    take_request(job);
    status result = job->type->poll(job, err);
    job->metrics.polls++;
    if (result == OK)
        job->metrics.current_at_us = job->checked_up_to_us;
    return result;
}

status follow_once(follow_job *job, error *err) {
    status result = poll_job(job, err);
    table_polls_end(job);
    return result;
}

int64_t job_backoff_ms(const follow_job *job, int earlier_failures) {
    return backoff_ms(earlier_failures, pairs_int(job->settings, "poll-ms", DEFAULT_POLL_MS),
                      pairs_int(job->settings, "max-backoff-ms", DEFAULT_LONGEST_BACKOFF_MS));
}

static int64_t interval_us(const follow_job *job) {
    int64_t poll_us = pairs_int(job->settings, "poll-ms", DEFAULT_POLL_MS) * 1000;
    int64_t round_us = pace_round_us(job);
    return poll_us > round_us ? poll_us : round_us;
}

static const char *failure_path(arena *scope, const follow_job *job) {
    return text_format(scope, "%s.failure.v1", job->state_path);
}

/* It only spares the user a look at the log, so it may fail. */
static void store_failure(const follow_job *job, const char *message) {
    SCRATCH(scope);
    const char *path = failure_path(&scope, job);
    if (path && job->metrics.active)
        (void)file_replace(path, slice_of(message), &(error){0});
}

const char *follow_last_failure(arena *scope, const follow_job *job) {
    const char *path = failure_path(scope, job);
    slice text;
    return path && file_read(scope, path, ERROR_MESSAGE_SIZE, &text, &(error){0}) == OK
               ? text.data
               : "its follower's log has the cause";
}

void follow_forever(follow_job *job) {
    error last = {0};
    job->runs_forever = true;
    job->metrics.interval_us = interval_us(job);
    /* Jobs that started together would poll in bursts. */
    int64_t offset_us = (int64_t)(random_u64() % (uint64_t)(pace_round_us(job) + 1));
    pace_wait(job, (deadline){os->monotonic_us() + offset_us});
    for (int failures = 0; !job->options->stopping;) {
        int64_t began_us = os->monotonic_us();
        error err = {0};
        status result = poll_job(job, &err);
        bool standing_by = result == ERR_EXISTS && !job->metrics.active;
        /* Only spares the log a repeated line. Two causes can share a code, and both must show. */
        if (result != OK && !text_equal(err.message, last.message)) {
            store_failure(job, err.message);
            job->options->report(job, true, err.message);
        }
        if (result == OK && *last.message)
            job_report(job, "up to date again");
        last = result == OK ? (error){0} : err;
        job->metrics.failing = result != OK && !standing_by;
        job->metrics.failures += job->metrics.failing;
        job->metrics.interval_us = interval_us(job);
        deadline next = {began_us + job->metrics.interval_us};
        if (result == OK || standing_by || job->failed_in_part) {
            failures = 0;
        } else {
            next.at_us += os->monotonic_us() - began_us + job_backoff_ms(job, failures) * 1000;
            failures += failures < 30;
        }
        pace_wait(job, next);
    }
    table_polls_end(job);
}

static void write_label(buf *out, const char *text) {
    for (; *text; text++) {
        if (*text == '"' || *text == '\\')
            buf_char(out, '\\');
        buf_char(out, *text);
    }
}

void follow_write_series(buf *out, const char *name, const follow_job *job) {
    /* Prometheus keeps the label `job` for itself. */
    buf_format(out, "icefence_follow_%s{name=\"", name);
    write_label(out, job->name);
    buf_text(out, "\"} ");
}

static void write_refusals(buf *out, const follow_jobs *jobs) {
    buf_text(out, "# HELP icefence_follow_refused 1 while ClickHouse would misread the table.\n"
                  "# TYPE icefence_follow_refused gauge\n");
    for (size_t i = 0; i < jobs->count; i++) {
        const char *cause = jobs->items[i]->metrics.refused_for;
        if (!cause)
            continue;
        buf_text(out, "icefence_follow_refused{name=\"");
        write_label(out, jobs->items[i]->name);
        buf_format(out, "\",cause=\"%s\"} 1\n", cause);
    }
}

void follow_write_metrics(buf *out, const follow_jobs *jobs) {
    static const struct {
        const char *name;
        const char *help;
        size_t offset;
    } series[] = {
        {"lag_seconds", "The age of the last poll that left nothing to do.",
         offsetof(job_metrics, current_at_us)},
        {"lag_snapshots", "Snapshots that an append or mirror job has yet to copy.",
         offsetof(job_metrics, snapshots_behind)},
        {"active", "1 while this follower holds the job's lock.", offsetof(job_metrics, active)},
        {"failing", "1 if the last poll failed.", offsetof(job_metrics, failing)},
        {"purge_overdue", "1 while a mirror has stored deleted rows for longer than purge-ms.",
         offsetof(job_metrics, purge_overdue)},
        {"interval_seconds", "The time between polls.", offsetof(job_metrics, interval_us)},
        {"polls_total", "Polls.", offsetof(job_metrics, polls)},
        {"failures_total", "Polls that failed.", offsetof(job_metrics, failures)},
        {"changes_total", "Swaps, refreshes and steps.", offsetof(job_metrics, changes)},
        {"rows_total", "Rows that an append or export job has copied.",
         offsetof(job_metrics, rows)},
    };
    for (size_t s = 0; s < COUNT_OF(series); s++) {
        const char *name = series[s].name;
        buf_format(out, "# HELP icefence_follow_%s %s\n# TYPE icefence_follow_%s %s\n", name,
                   series[s].help, name, text_ends_with(name, "_total") ? "counter" : "gauge");
        for (size_t j = 0; j < jobs->count; j++) {
            const void *field = (const char *)&jobs->items[j]->metrics + series[s].offset;
            int64_t value = *(const _Atomic int64_t *)field;
            if (series[s].offset == offsetof(job_metrics, current_at_us))
                value = os->monotonic_us() - value;
            follow_write_series(out, name, jobs->items[j]);
            if (text_ends_with(name, "_seconds"))
                buf_format(out, "%.3f\n", (double)value / 1e6);
            else
                buf_format(out, "%" PRId64 "\n", value);
        }
    }
    write_refusals(out, jobs);
}
