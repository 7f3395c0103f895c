/* The catalog server's counters. Any thread may add to them, and they are served as Prometheus
 * text. */
#ifndef ICEFENCE_SERVER_METRICS_H
#define ICEFENCE_SERVER_METRICS_H

#include "base/buf.h"

#include <stdatomic.h>

enum {
    METRICS_MOST_ROUTES = 40,
    METRICS_CODES = 16,
    METRICS_BUCKETS = 12
};

typedef _Atomic int64_t counter;

typedef struct {
    const char *name; /* NULL in an unused slot */
    counter by_code[METRICS_CODES];
    counter by_duration[METRICS_BUCKETS];
    counter total_us;
} route_metrics;

typedef struct {
    route_metrics routes[METRICS_MOST_ROUTES];
    counter cache_hits;
    counter cache_misses;
    counter lost_swaps;
    counter replays;
    counter swept_files;
} server_metrics;

void metrics_count(route_metrics *route, int code, int64_t duration_us);
void metrics_write(buf *out, const server_metrics *metrics);

#endif
