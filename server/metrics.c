/* Counts requests by route, status and duration, in atomic counters, and writes them as
 * Prometheus text. */
#include "server/metrics.h"

#include <inttypes.h>

#define PREFIX "icefence_catalog_"

/* The last of each stands for all the rest. */
static const int codes[] = {200, 204, 304, 400, 401, 403, 404, 405, 409, 422, 503, 500};
static const int64_t bounds_us[METRICS_BUCKETS] = {
    100, 250, 500, 1000, 2500, 5000, 10000, 25000, 100000, 500000, 2500000, INT64_MAX};

_Static_assert(COUNT_OF(codes) <= METRICS_CODES, "every code needs a counter");

void metrics_count(route_metrics *route, int code, int64_t duration_us) {
    size_t slot = 0, bucket = 0;
    while (slot + 1 < COUNT_OF(codes) && codes[slot] != code)
        slot++;
    while (duration_us > bounds_us[bucket])
        bucket++;
    route->by_code[slot]++;
    route->by_duration[bucket]++;
    route->total_us += duration_us;
}

static void describe(buf *out, const char *name, const char *type, const char *help) {
    buf_format(out, "# HELP " PREFIX "%s %s\n# TYPE " PREFIX "%s %s\n", name, help, name, type);
}

static void write_counter(buf *out, const char *name, const char *help, int64_t value) {
    describe(out, name, "counter", help);
    buf_format(out, PREFIX "%s %" PRId64 "\n", name, value);
}

static void write_requests(buf *out, const route_metrics *route) {
    for (size_t i = 0; i < COUNT_OF(codes); i++)
        if (route->by_code[i] > 0)
            buf_format(out, PREFIX "requests_total{route=\"%s\",code=\"%d\"} %" PRId64 "\n",
                       route->name, codes[i], (int64_t)route->by_code[i]);
}

static void write_durations(buf *out, const route_metrics *route) {
    int64_t count = 0;
    for (size_t i = 0; i < METRICS_BUCKETS; i++) {
        count += route->by_duration[i];
        buf_format(out, PREFIX "request_seconds_bucket{route=\"%s\",le=\"", route->name);
        if (i + 1 < METRICS_BUCKETS)
            buf_format(out, "%g", (double)bounds_us[i] / 1e6);
        buf_format(out, "%s\"} %" PRId64 "\n", i + 1 < METRICS_BUCKETS ? "" : "+Inf", count);
    }
    buf_format(out, PREFIX "request_seconds_sum{route=\"%s\"} %.6f\n", route->name,
               (double)route->total_us / 1e6);
    buf_format(out, PREFIX "request_seconds_count{route=\"%s\"} %" PRId64 "\n", route->name, count);
}

void metrics_write(buf *out, const server_metrics *metrics) {
    const route_metrics *routes = metrics->routes;
    describe(out, "requests_total", "counter", "Requests by route and HTTP status.");
    for (size_t i = 0; i < METRICS_MOST_ROUTES && routes[i].name; i++)
        write_requests(out, &routes[i]);
    describe(out, "request_seconds", "histogram", "Time from a whole request to its reply.");
    for (size_t i = 0; i < METRICS_MOST_ROUTES && routes[i].name; i++)
        if (routes[i].total_us > 0)
            write_durations(out, &routes[i]);
    write_counter(out, "cache_hits_total", "Metadata served from memory.", metrics->cache_hits);
    write_counter(out, "cache_misses_total", "Metadata files read.", metrics->cache_misses);
    write_counter(out, "lost_swaps_total", "Attempts that the store turned down.",
                  metrics->lost_swaps);
    write_counter(out, "replays_total", "Requests answered from their idempotency key.",
                  metrics->replays);
    write_counter(out, "swept_files_total", "Metadata files of unfinished commits deleted.",
                  metrics->swept_files);
}
