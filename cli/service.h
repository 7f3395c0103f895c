/* What `serve` and `follow` share: a process that runs jobs, each on a thread, and answers /health
 * and /metrics until it is told to stop. */
#ifndef ICEFENCE_CLI_SERVICE_H
#define ICEFENCE_CLI_SERVICE_H

#include "command.h"
#include "host_jobs.h"
#include "httpd/httpd.h"

typedef struct {
    client *client;
    follow_jobs jobs;
    follow_options options;
    /* The metrics of whatever else the process runs; or NULL. */
    void (*write_metrics)(buf *out, void *context);
    void *context;
} service;

/* Prints a line with the time, and flushes it. */
void service_log(bool is_failure, const char *source, const char *line);

/* The `report` of follow_options. */
void service_report(const follow_job *job, bool is_failure, const char *line);

/* Call it before any thread starts, so that only service_run sees SIGINT and SIGTERM. */
void service_prepare(void);

/* Answers /health and /metrics. Returns false for any other path. */
bool service_answer(service *running, arena *scope, const httpd_request *request,
                    httpd_reply *reply);

/* Runs the jobs until a signal comes, with a listener for the metrics if --metrics-listen or the
 * config asks for one. Then ends `listening`. A few seconds after the signal the process exits,
 * whatever is still under way. */
status service_run(invocation *call, service *running, arena *listening, error *err);

#endif
