/* Reads the few lines that it needs from Prometheus' text format. */
#include "cli/host_jobs.h"

#include "base/file.h"
#include "table/gateway_client.h"

#include <stdlib.h>

bool has_jobs(const client *from) {
    for (size_t i = 0; i < from->settings.sections.count; i++)
        if (text_equal(from->settings.sections.items[i].kind, "job"))
            return true;
    return false;
}

status jobs_on_table(arena *scope, client *from, const table_ref *table, const char *type,
                     follow_jobs *out, error *err) {
    follow_jobs all = {0};
    follow_options *options = NEW(scope, follow_options);
    const char *wanted = table_id_text(scope, &table->id);
    catalog *home = NULL;
    *out = (follow_jobs){0};
    TRY_ALLOC(options && wanted, err);
    TRY(client_catalog(from, table->catalog, &home, err));
    text_list names = {0};
    for (size_t i = 0; i < from->settings.sections.count; i++) {
        const config_section *section = &from->settings.sections.items[i];
        if (text_equal(section->kind, "job") &&
            (!type || text_equal(pairs_get(&section->values, "type"), type)))
            TRY_ALLOC(text_list_add(scope, &names, section->name), err);
    }
    if (names.count > 0)
        TRY(follow_jobs_of(scope, from, &names, options, &all, err));
    for (size_t i = 0; i < all.count; i++) {
        const table_ref *source = &all.items[i]->source;
        catalog *its = NULL;
        TRY(client_catalog(from, source->catalog, &its, err));
        if (its != home || !source->id.name)
            continue;
        const char *name = table_id_text(scope, &source->id);
        TRY_ALLOC(name, err);
        if (!text_equal(name, wanted))
            continue;
        follow_job **slot = VECTOR_PUSH(scope, out);
        TRY_ALLOC(slot, err);
        *slot = all.items[i];
    }
    return OK;
}

const char *metrics_at(arena *scope, const char *address) {
    http_request request = {.method = "GET",
                            .url = text_format(scope, "http://%s/metrics", address),
                            .reply_limit = 16 * MIB,
                            .due = deadline_in(METRICS_TIMEOUT_MS)};
    http_response response;
    bool answered = request.url && http_send(scope, &request, &response, &(error){0}) == OK;
    return answered && response.code == 200 ? response.body.data : NULL;
}

const char *service_metrics(arena *scope, const client *from) {
    gateway_config gateway;
    return gateway_config_of(from, &gateway, &(error){0}) == OK ? metrics_at(scope, gateway.listen)
                                                                : NULL;
}

/* What follows `series`, times `scale`; or ABSENT. */
static int64_t value_after(const char *metrics, const char *series, double scale) {
    const char *found = metrics ? strstr(metrics, series) : NULL;
    return found ? (int64_t)(strtod(found + strlen(series), NULL) * scale) : ABSENT;
}

int64_t service_started_ms(const char *metrics) {
    return value_after(metrics, "\n" START_TIME_METRIC " ", 1000);
}

static int64_t job_metric(const char *metrics, const char *name, const follow_job *job) {
    SCRATCH(scope);
    buf series = buf_make(&scope, MIB);
    buf_char(&series, '\n');
    follow_write_series(&series, name, job);
    double scale = text_ends_with(name, "_seconds") ? 1000 : 1;
    return series.failure == OK ? value_after(metrics, series.data, scale) : ABSENT;
}

static bool is_locked(const follow_job *job) {
    SCRATCH(scope);
    error ignored;
    int file = -1;
    const char *path = text_format(&scope, "%s.lock", job->state_path);
    return path && file_open(&scope, path, OPEN_READ, &file, &ignored) == OK &&
           os->try_lock(file, false) != 0;
}

job_state job_state_of(const follow_job *job, const char *metrics) {
    /* Metrics go by the name, which may have passed to another target since the process began. */
    bool runs = is_locked(job);
    if (!runs || job_metric(metrics, "active", job) <= 0)
        return (job_state){runs, false, ABSENT, ABSENT, ABSENT, ABSENT};
    return (job_state){.runs = true,
                       .fails = job_metric(metrics, "failing", job) > 0,
                       .failures = job_metric(metrics, "failures_total", job),
                       .lag_ms = job_metric(metrics, "lag_seconds", job),
                       .interval_ms = job_metric(metrics, "interval_seconds", job),
                       .snapshots_behind = job_metric(metrics, "lag_snapshots", job)};
}
