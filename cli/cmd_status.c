/* `icefence status`: says whether this host's gateway and jobs run, how far each job lags, and
 * which commits have an unknown outcome. It asks only this host's service, by its /metrics, and the
 * state folder. It changes nothing, and fails if anything needs attention. */
#include "base/file.h"
#include "command.h"
#include "commit/recover.h"
#include "plan/scan.h"
#include "service.h"
#include "udf/shared_call.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    METRICS_TIMEOUT_MS = 2000
};

typedef struct {
    invocation *call;
    text_list metrics; /* the text of each listener that answered */
    json *result;
    buf lines;
    size_t problems;
} survey;

static status fetch_metrics(survey *host, const char *address, error *err) {
    arena *scope = host->call->scope;
    http_request request = {.method = "GET",
                            .url = text_format(scope, "http://%s/metrics", address),
                            .reply_limit = 16 * MIB,
                            .due = deadline_in(METRICS_TIMEOUT_MS)};
    http_response response;
    TRY_ALLOC(request.url, err);
    if (http_send(scope, &request, &response, err) == OK && response.code == 200)
        TRY_ALLOC(text_list_add(scope, &host->metrics, response.body.data), err);
    return OK;
}

static bool plans_need_gateway(const client *from) {
    for (size_t i = 0; i < from->catalogs.count; i++)
        if (configured_plan(from, from->catalogs.items[i]) == PLAN_GATEWAY)
            return true;
    return false;
}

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
    host->problems += answers ? !current : plans_need_gateway(from);
    buf_format(&host->lines, "gateway: %s; %s\n", state, detail);
    json *item = json_new(scope, JSON_OBJECT);
    TRY_ALLOC(json_set(item, "state", json_new_text(scope, state)) &&
                  json_set(item, "detail", json_new_text(scope, detail)) &&
                  json_set(host->result, "gateway", item),
              err);
    return configured ? fetch_metrics(host, terms.gateway.listen, err) : OK;
}

/* ABSENT if the listener does not have it. */
static double read_metric(const char *metrics, const char *name, const follow_job *job) {
    SCRATCH(scope);
    buf series = buf_make(&scope, MIB);
    buf_char(&series, '\n');
    follow_write_series(&series, name, job);
    const char *found = series.failure == OK ? strstr(metrics, series.data) : NULL;
    return found ? strtod(found + series.size, NULL) : ABSENT;
}

static bool is_locked(const follow_job *job) {
    SCRATCH(scope);
    error ignored;
    int file = -1;
    const char *path = text_format(&scope, "%s.lock", job->state_path);
    return path && file_open(&scope, path, OPEN_READ, &file, &ignored) == OK &&
           os->try_lock(file, false) != 0;
}

/* Numbers are ABSENT unless a listener of this host has the job's metrics. */
typedef struct {
    bool runs;
    bool fails;
    int64_t lag_ms;
    int64_t interval_ms;
    int64_t snapshots_behind;
} job_state;

static job_state state_of(const survey *host, const follow_job *job) {
    for (size_t i = 0; i < host->metrics.count; i++) {
        const char *metrics = host->metrics.items[i];
        if (read_metric(metrics, "active", job) > 0)
            return (job_state){
                .runs = true,
                .fails = read_metric(metrics, "failing", job) > 0,
                .lag_ms = (int64_t)(read_metric(metrics, "lag_seconds", job) * 1000),
                .interval_ms = (int64_t)(read_metric(metrics, "interval_seconds", job) * 1000),
                .snapshots_behind = (int64_t)read_metric(metrics, "lag_snapshots", job)};
    }
    return (job_state){is_locked(job), false, ABSENT, ABSENT, ABSENT};
}

static void describe_lag(buf *out, const job_state *now) {
    if (now->lag_ms == ABSENT) {
        buf_text(out, now->runs ? "to see its lag, set metrics-listen in [follow]"
                                : "start or restart 'icefence serve'");
        return;
    }
    buf_format(out, "lag %.1f s", (double)now->lag_ms / 1000);
    if (now->interval_ms >= 1000) /* a lag up to that is as it should be */
        buf_format(out, ", polls every %" PRId64 " s", now->interval_ms / 1000);
    if (now->snapshots_behind > 0)
        buf_format(out, ", snapshots behind: %" PRId64, now->snapshots_behind);
    if (now->fails)
        buf_text(out, "; the service's log has the cause");
}

static status survey_job(survey *host, const follow_job *job, json *list, error *err) {
    arena *scope = host->call->scope;
    job_state now = state_of(host, job);
    const char *state = now.fails ? "failing" : now.runs ? "running" : "stopped";
    host->problems += now.fails || !now.runs;
    buf_format(&host->lines, "%s job %s: %s; ", job->type->name, job->name, state);
    describe_lag(&host->lines, &now);
    buf_char(&host->lines, '\n');
    json *item = json_new(scope, JSON_OBJECT);
    TRY_ALLOC(json_set(item, "name", json_new_text(scope, job->name)) &&
                  json_set(item, "type", json_new_text(scope, job->type->name)) &&
                  json_set(item, "state", json_new_text(scope, state)) &&
                  json_set(item, "lag_ms", number_or_null(scope, now.lag_ms)) &&
                  json_set(item, "interval_ms", number_or_null(scope, now.interval_ms)) &&
                  json_set(item, "lag_snapshots", number_or_null(scope, now.snapshots_behind)) &&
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
    if (!service_has_jobs(settings))
        return OK;
    follow_options options = {0};
    follow_jobs jobs;
    TRY(follow_jobs_of(call->scope, call->client, &(text_list){0}, &options, &jobs, err));
    if (address)
        TRY(fetch_metrics(host, address, err));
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
