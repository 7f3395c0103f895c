/* SIGINT and SIGTERM are blocked in every thread, and the main thread waits for them. */
#include "service.h"

#include "base/os.h"
#include "commit/recover.h"

#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

enum {
    GRACE_SECONDS = 5,
    TRIM_SECONDS = 10,
    MOST_METRICS_CONNECTIONS = 64,
    METRICS_STACK_BYTES = 512 * 1024,
    METRICS_IDLE_MS = 30000
};

void service_log(bool is_failure, const char *source, const char *line) {
    FILE *out = is_failure ? stderr : stdout;
    fprintf(out, "%s %s: %s\n", time_to_iso(os->wall_ms()).text, source, line);
    fflush(out);
}

void service_report(const follow_job *job, bool is_failure, const char *line) {
    service_log(is_failure, job->name, line);
}

static sigset_t stop_signals(void) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    return signals;
}

static int64_t started_ms;

void service_prepare(void) {
    started_ms = os->wall_ms();
    sigset_t signals = stop_signals();
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    httpd_prepare_process();
}

static void reply_with_text(arena *scope, int code, slice text, httpd_reply *reply) {
    reply->content_type = "text/plain; version=0.0.4; charset=utf-8";
    reply->code = httpd_add_part(scope, reply, text) ? code : 0;
}

/* It is the host's journal, so this covers the commits of workers and commands too. */
static void write_unknown_commits(buf *out, client *from) {
    SCRATCH(scope);
    recoveries unknown;
    if (recover_list_unknown(&scope, from, &unknown, &(error){0}) == OK)
        buf_format(
            out,
            "# HELP icefence_commits_unknown Commits of this host whose outcome is unknown.\n"
            "# TYPE icefence_commits_unknown gauge\nicefence_commits_unknown %zu\n",
            unknown.count);
}

bool service_answer(service *running, arena *scope, const httpd_request *request,
                    httpd_reply *reply) {
    if (text_equal(request->path, "/health")) {
        reply_with_text(scope, 200, slice_of("ok\n"), reply);
        return true;
    }
    if (!text_equal(request->path, "/metrics"))
        return false;
    buf out = buf_make(scope, 16 * MIB);
    follow_write_metrics(&out, &running->jobs);
    write_unknown_commits(&out, running->client);
    buf_format(&out,
               "# HELP " START_TIME_METRIC " When this process started, in Unix time.\n"
               "# TYPE " START_TIME_METRIC " gauge\n" START_TIME_METRIC " %.3f\n",
               (double)started_ms / 1000);
    if (running->write_metrics)
        running->write_metrics(&out, running->context);
    if (out.failure == OK)
        reply_with_text(scope, 200, buf_contents(&out), reply);
    return true;
}

static void answer_metrics(void *running, arena *scope, const httpd_request *request,
                           httpd_reply *reply) {
    if (!service_answer(running, scope, request, reply))
        reply_with_text(scope, 404, slice_of("See /metrics\n"), reply);
}

static status listen_for_metrics(invocation *call, service *running, arena *owner, error *err) {
    const char *address = pairs_text(
        &call->options, "metrics-listen",
        pairs_get(config_values(&call->client->settings, "follow", NULL), "metrics-listen"));
    if (!address)
        return OK;
    httpd_settings settings = {.context = running,
                               .handle = answer_metrics,
                               .most_connections = MOST_METRICS_CONNECTIONS,
                               .stack_bytes = METRICS_STACK_BYTES,
                               .idle_timeout_ms = METRICS_IDLE_MS};
    if (!httpd_address_parse(address, true, &settings.address) || settings.address.port == 0)
        return FAIL(err, ERR_CONFIG, "'%s' is not an address such as 127.0.0.1:9464", address);
    httpd *listener = NULL;
    TRY_IN(httpd_start(owner, &settings, &listener, err), err, "cannot serve metrics");
    return OK;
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

static void wait_for_signal(void) {
    sigset_t signals = stop_signals();
    while (sigtimedwait(&signals, NULL, &(struct timespec){TRIM_SECONDS, 0}) < 0) {
#ifdef __GLIBC__
        malloc_trim(0);
#endif
    }
    signal(SIGALRM, give_up);
    alarm(GRACE_SECONDS);
}

status service_run(invocation *call, service *running, arena *listening, error *err) {
    TRY(listen_for_metrics(call, running, listening, err));
    const follow_jobs *jobs = &running->jobs;
    pthread_t threads[FOLLOW_MOST_JOBS];
    size_t started = 0;
    while (started < jobs->count &&
           pthread_create(&threads[started], NULL, run_job, jobs->items[started]) == 0)
        started++;
    if (started == jobs->count)
        wait_for_signal();
    running->options.stopping = true;
    for (size_t i = 0; i < started; i++)
        pthread_join(threads[i], NULL);
    arena_free(listening); /* after the jobs, which may read through it */
    return started == jobs->count ? OK : FAIL(err, ERR_MEMORY, "cannot start a thread per job");
}
