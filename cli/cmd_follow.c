#include "base/os.h"
#include "command.h"
#include "metrics_server.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

enum {
    GRACE_SECONDS = 5
};

static void report(const follow_job *job, bool is_failure, const char *line) {
    FILE *out = is_failure ? stderr : stdout;
    fprintf(out, "%s %s: %s\n", time_to_iso(os->wall_ms()).text, job->name, line);
    fflush(out);
}

static status run_once(const follow_jobs *jobs, error *err) {
    size_t failed = 0;
    for (size_t i = 0; i < jobs->count; i++) {
        if (follow_once(jobs->items[i], err) == OK)
            continue;
        if (jobs->count == 1) {
            error_prefix(err, "%s", jobs->items[i]->name);
            return err->code;
        }
        report(jobs->items[i], true, err->message);
        failed++;
    }
    return failed ? FAIL(err, ERR_INVALID, "%zu of %zu jobs failed", failed, jobs->count) : OK;
}

static void *run_job(void *job) {
    follow_forever(job);
    return NULL;
}

/* A job may be abandoned at any point, so a long statement is not waited for. */
static void give_up(int signal_number) {
    (void)signal_number;
    _exit(0);
}

static status run_until_signalled(invocation *call, follow_jobs *jobs, follow_options *options,
                                  error *err) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    SCRATCH(serving);
    const char *address = pairs_text(
        &call->options, "metrics-listen",
        pairs_get(config_values(&call->client->settings, "follow", NULL), "metrics-listen"));
    if (address)
        TRY(metrics_serve(&serving, address, jobs, err));
    pthread_t threads[FOLLOW_MOST_JOBS];
    size_t started = 0;
    while (started < jobs->count &&
           pthread_create(&threads[started], NULL, run_job, jobs->items[started]) == 0)
        started++;
    if (started == jobs->count) {
        sigwait(&signals, &(int){0});
        signal(SIGALRM, give_up);
        alarm(GRACE_SECONDS);
    }
    options->stopping = true;
    for (size_t i = 0; i < started; i++)
        pthread_join(threads[i], NULL);
    return started == jobs->count ? OK : FAIL(err, ERR_MEMORY, "cannot start a thread per job");
}

static status run(invocation *call, error *err) {
    follow_options options = {.dry_run = pairs_get(&call->options, "dry-run"),
                              .rebuild = pairs_get(&call->options, "rebuild"),
                              .report = report};
    if (options.rebuild && call->operands.count == 0)
        return USAGE_ERROR(call, err, "--rebuild empties targets, so name the jobs");
    follow_jobs jobs;
    TRY(follow_jobs_of(call->scope, call->client, &call->operands, &options, &jobs, err));
    for (size_t i = 0; options.rebuild && i < jobs.count; i++)
        if (jobs.items[i]->type != JOB_APPEND)
            return USAGE_ERROR(call, err, "--rebuild is for append jobs, and '%s' is not one",
                               jobs.items[i]->name);
    if (options.dry_run || pairs_get(&call->options, "once"))
        return run_once(&jobs, err);
    return run_until_signalled(call, &jobs, &options, err);
}

const command cmd_follow = {
    .name = "follow",
    .operands = "[JOB...]",
    .most_operands = FOLLOW_MOST_JOBS,
    .summary = "Keep ClickHouse tables and views in step with the catalog",
    .details = "Runs the named [job.NAME] sections of the config file, or all of them, until\n"
               "SIGINT or SIGTERM.",
    .options =
        (const command_option[]){
            {"once", NULL, "bring each job up to date, then exit"},
            {"dry-run", NULL, "print each job's next statements instead of running them"},
            {"rebuild", NULL, "empty the named append jobs' targets and load them anew"},
            {"metrics-listen", "ADDRESS:PORT", "serve Prometheus metrics at /metrics"},
            {0}},
    .run = run,
};
