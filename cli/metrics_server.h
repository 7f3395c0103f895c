/* Serves /metrics for a follower's jobs. */
#ifndef ICEFENCE_CLI_METRICS_SERVER_H
#define ICEFENCE_CLI_METRICS_SERVER_H

#include "ops/follow.h"

/* `address` is ADDRESS:PORT, with an IPv6 address in brackets. The server ends with `owner`. */
status metrics_serve(arena *owner, const char *address, follow_jobs *jobs, error *err);

#endif
