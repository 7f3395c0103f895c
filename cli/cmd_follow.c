/* `icefence follow`: makes the jobs from the config file (follow/follow.h). It polls each of
 * them once under --once or --dry-run, and otherwise runs them as a service (service.h). */
#include "base/os.h"
#include "cli/setup/start.h"
#include "service.h"

enum {
    WATCH_US = 200 * 1000
};

static status run_once(const follow_jobs *jobs, error *err) {
    size_t failed = 0;
    for (size_t i = 0; i < jobs->count; i++) {
        if (follow_once(jobs->items[i], err) == OK)
            continue;
        if (jobs->count == 1) {
            error_prefix(err, "%s", jobs->items[i]->name);
            return err->code;
        }
        service_report(jobs->items[i], true, err->message);
        failed++;
    }
    return failed ? FAIL(err, ERR_INVALID, "%zu of %zu jobs failed", failed, jobs->count) : OK;
}

static bool service_runs_all(const follow_jobs *jobs, const client *from) {
    SCRATCH(scope);
    const char *metrics = service_metrics(&scope, from);
    for (size_t i = 0; i < jobs->count; i++)
        if (job_state_of(jobs->items[i], metrics).lag_ms == ABSENT)
            return false;
    return true;
}

/* The service holds the job's lock, and stopping it would stop the gateway too. */
static status rebuild_in_service(const follow_job *job, error *err) {
    SCRATCH(work);
    const char *path = job->client->settings.path;
    if (file_stamp_of(path).modified_ms > service_started_ms(service_metrics(&work, job->client)))
        return FAIL(
            err, ERR_CONFIG,
            "the service may not know the last change to %s; restart " SERVICE_UNIT " first", path);
    TRY(follow_ask_to_rebuild(job, err));
    service_report(job, false, "the service is asked to rebuild it, and goes on if this ends");
    int64_t asked_us = os->monotonic_us(), failures = ABSENT;
    for (;; os->sleep_us(WATCH_US)) {
        SCRATCH(scope);
        bool is_open = follow_is_asked_to_rebuild(job);
        int64_t waited_ms = (os->monotonic_us() - asked_us) / 1000;
        job_state now = job_state_of(job, service_metrics(&scope, job->client));
        failures = failures == ABSENT ? now.failures : failures;
        if (!now.runs)
            return FAIL(err, ERR_UNAVAILABLE, "the service has stopped; start it, and it goes on");
        if (now.lag_ms == ABSENT) /* it was too busy to answer */
            continue;
        if (!is_open && now.lag_ms < waited_ms)
            break;
        /* One failure may be that of a poll which began before the request. */
        if (now.failures > failures + 1)
            return FAIL(err, ERR_UNAVAILABLE, "the rebuild fails, and the service keeps trying: %s",
                        follow_last_failure(&scope, job));
    }
    service_report(job, false, "rebuilt");
    return OK;
}

static status run(invocation *call, error *err) {
    service running = {.client = call->client};
    follow_options *options = &running.options;
    follow_jobs *jobs = &running.jobs;
    *options = (follow_options){.dry_run = pairs_get(&call->options, "dry-run"),
                                .rebuild = pairs_get(&call->options, "rebuild"),
                                .report = service_report};
    if (options->rebuild && call->operands.count == 0)
        return USAGE_ERROR(call, err, "--rebuild replaces targets, so name the jobs");
    TRY(follow_jobs_of(call->scope, call->client, &call->operands, options, jobs, err));
    for (size_t i = 0; options->rebuild && i < jobs->count; i++)
        if (!jobs->items[i]->type->can_rebuild)
            return USAGE_ERROR(call, err,
                               "--rebuild is for append and mirror jobs, and '%s' is not one",
                               jobs->items[i]->name);
    if (options->rebuild && !options->dry_run && service_runs_all(jobs, call->client)) {
        for (size_t i = 0; i < jobs->count; i++)
            TRY_IN(rebuild_in_service(jobs->items[i], err), err, "%s", jobs->items[i]->name);
        return OK;
    }
    if (options->dry_run || pairs_get(&call->options, "once"))
        return run_once(jobs, err);
    service_prepare();
    SCRATCH(listening);
    return service_run(call, &running, &listening, err);
}

const command cmd_follow = {
    .name = "follow",
    .operands = "[JOB...]",
    .most_operands = FOLLOW_MOST_JOBS,
    .summary = "Run the jobs alone: attach, refresh, append, mirror, export and maintain",
    .details = "Runs the named [job.NAME] sections of the config file, or all of them, until\n"
               "SIGINT or SIGTERM. If 'icefence serve' runs the named jobs, --rebuild has it do\n"
               "the work, and waits for that.",
    .options =
        (const command_option[]){
            {"once", NULL, "bring each job up to date, then exit"},
            {"dry-run", NULL, "print each job's next statements instead of running them"},
            {"rebuild", NULL, "load the named jobs' targets anew, and swap them in"},
            {"metrics-listen", "ADDRESS:PORT", "serve Prometheus metrics at /metrics"},
            {0}},
    .run = run,
};
