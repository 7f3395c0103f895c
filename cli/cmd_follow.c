/* `icefence follow`: makes the jobs from the config file (follow/follow.h). It polls each of
 * them once under --once or --dry-run, and otherwise runs them as a service (service.h). */
#include "service.h"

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
               "SIGINT or SIGTERM.",
    .options =
        (const command_option[]){
            {"once", NULL, "bring each job up to date, then exit"},
            {"dry-run", NULL, "print each job's next statements instead of running them"},
            {"rebuild", NULL, "load the named jobs' targets anew, and swap them in"},
            {"metrics-listen", "ADDRESS:PORT", "serve Prometheus metrics at /metrics"},
            {0}},
    .run = run,
};
