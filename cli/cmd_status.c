/* `icefence status`: says whether this host's gateway and jobs run, how far each job lags, and
 * which commits have an unknown outcome. It asks only this host's service, by its /metrics, and the
 * state folder. It changes nothing, and fails if anything needs attention. */
#include "cli/doctor/doctor.h"
#include "cli/setup/start.h"
#include "command.h"
#include "commit/recover.h"
#include "service.h"
#include "udf/shared_call.h"

#include <inttypes.h>

typedef struct {
    invocation *call;
    const char *metrics[2]; /* of the gateway's process and a follower's, or NULL */
    json *result;
    buf lines;
    size_t problems;
} survey;

static status survey_gateway(survey *host, error *err) {
    arena *scope = host->call->scope;
    const client *from = host->call->client;
    call_terms terms;
    error cause;
    bool configured = call_terms_of(from, &terms, &cause) == OK;
    bool answers = configured && gateway_probe(from, &cause) == OK;
    bool current = answers && gateway_takes_calls(&terms, METRICS_TIMEOUT_MS);
    const char *state = current ? "running" : answers ? "outdated" : configured ? "down" : "absent";
    const char *detail = current   ? terms.gateway.listen
                         : answers ? "the config has changed since it started; restart it"
                                   : text_copy(scope, cause.message);
    TRY_ALLOC(detail, err);
    host->problems += answers ? !current : plans_gateway(from);
    buf_format(&host->lines, "gateway: %s; %s\n", state, detail);
    json *item = json_new(scope, JSON_OBJECT);
    TRY_ALLOC(json_set(item, "state", json_new_text(scope, state)) &&
                  json_set(item, "detail", json_new_text(scope, detail)) &&
                  json_set(host->result, "gateway", item),
              err);
    host->metrics[0] = service_metrics(scope, from);
    return OK;
}

static void describe_lag(buf *out, const job_state *now) {
    if (now->lag_ms == ABSENT) {
        buf_text(out, now->runs ? "to see its lag, set metrics-listen in [follow]"
                                : "restart " SERVICE_UNIT ", or 'icefence serve'");
        return;
    }
    buf_format(out, "lag %.1f s", (double)now->lag_ms / 1000);
    if (now->interval_ms >= 1000) /* a lag up to that is as it should be */
        buf_format(out, ", polls every %" PRId64 " s", now->interval_ms / 1000);
    if (now->snapshots_behind > 0)
        buf_format(out, ", snapshots behind: %" PRId64, now->snapshots_behind);
}

static status survey_job(survey *host, const follow_job *job, json *list, error *err) {
    arena *scope = host->call->scope;
    job_state now = job_state_of(job, host->metrics[0]);
    if (now.lag_ms == ABSENT)
        now = job_state_of(job, host->metrics[1]);
    const char *state = now.fails ? "failing" : now.runs ? "running" : "stopped";
    host->problems += now.fails || !now.runs;
    buf_format(&host->lines, "%s job %s: %s; ", job->type->name, job->name, state);
    describe_lag(&host->lines, &now);
    const char *cause = now.fails ? follow_last_failure(scope, job) : NULL;
    if (cause)
        buf_format(&host->lines, "\n  %s", cause);
    buf_char(&host->lines, '\n');
    json *item = json_new(scope, JSON_OBJECT);
    TRY_ALLOC(json_set(item, "name", json_new_text(scope, job->name)) &&
                  json_set(item, "type", json_new_text(scope, job->type->name)) &&
                  json_set(item, "state", json_new_text(scope, state)) &&
                  json_set(item, "lag_ms", number_or_null(scope, now.lag_ms)) &&
                  json_set(item, "interval_ms", number_or_null(scope, now.interval_ms)) &&
                  json_set(item, "lag_snapshots", number_or_null(scope, now.snapshots_behind)) &&
                  (!cause || json_set(item, "error", json_new_text(scope, cause))) &&
                  json_push(list, item),
              err);
    return OK;
}

static status survey_jobs(survey *host, error *err) {
    invocation *call = host->call;
    const config *settings = &call->client->settings;
    const char *address = pairs_get(config_values(settings, "follow", NULL), "metrics-listen");
    json *list = json_new(call->scope, JSON_ARRAY);
    TRY_ALLOC(json_set(host->result, "jobs", list), err);
    if (!has_jobs(call->client))
        return OK;
    follow_options options = {0};
    follow_jobs jobs;
    TRY(follow_jobs_of(call->scope, call->client, &(text_list){0}, &options, &jobs, err));
    if (address)
        host->metrics[1] = metrics_at(call->scope, address);
    for (size_t i = 0; i < jobs.count; i++)
        TRY(survey_job(host, jobs.items[i], list, err));
    return OK;
}

static status survey_commits(survey *host, size_t *unknown, error *err) {
    arena *scope = host->call->scope;
    recoveries all;
    TRY(recover_list_unknown(scope, host->call->client, &all, err));
    json *list = json_new(scope, JSON_ARRAY);
    TRY_ALLOC(json_set(host->result, "unknown_commits", list), err);
    *unknown = all.count;
    buf_format(&host->lines, "commits of unknown outcome: %zu", all.count);
    for (const recovery *each = all.items; each != all.items + all.count; each++) {
        if (each->reason)
            buf_format(&host->lines, "\n  %s", each->reason);
        else
            buf_format(&host->lines, "\n  %s@%s, snapshot %" PRId64, each->table, each->branch,
                       each->snapshot_id);
        json *item = json_new(scope, JSON_OBJECT);
        TRY_ALLOC(json_set(item, "table", json_new_text(scope, each->table)) &&
                      json_set(item, "branch", json_new_text(scope, each->branch)) &&
                      json_set(item, "snapshot_id", number_or_null(scope, each->snapshot_id)) &&
                      json_push(list, item),
                  err);
    }
    return OK;
}

static status run(invocation *call, error *err) {
    survey host = {.call = call,
                   .result = json_new(call->scope, JSON_OBJECT),
                   .lines = buf_make(call->scope, 16 * MIB)};
    size_t unknown = 0;
    const char *text = NULL;
    TRY(survey_gateway(&host, err));
    TRY(survey_jobs(&host, err));
    TRY(survey_commits(&host, &unknown, err));
    TRY(buf_finish(&host.lines, "the output", &text, err));
    TRY(call->json ? print_json(host.result, err) : print_line(text, err));
    if (unknown > 0)
        return FAIL(err, ERR_UNKNOWN, "a commit's outcome is unknown; run 'icefence recover'");
    if (host.problems > 0)
        return FAIL(err, ERR_UNAVAILABLE, "the gateway or a job needs attention");
    return OK;
}

const command cmd_status = {
    .name = "status",
    .operands = "",
    .summary = "Show the gateway, each job's lag, and any commit of unknown outcome",
    .details = "Asks only this host, and changes nothing. Exits with 3 if a commit's outcome is\n"
               "unknown, and with 1 if a job is stopped or failing, if the gateway has an older\n"
               "config, or if it is down under plan = gateway.",
    .run = run,
};
