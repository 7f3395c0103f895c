/* Deadlines, backoff and calendar time. */
#ifndef ICEFENCE_BASE_CLOCK_H
#define ICEFENCE_BASE_CLOCK_H

#include <stdbool.h>
#include <stdint.h>

/* A moment on the monotonic clock. */
typedef struct {
    int64_t at_us;
} deadline;

deadline deadline_in(int64_t duration_ms);
deadline deadline_earlier(deadline a, deadline b);

/* Rounded up; 0 once it has passed. */
int64_t deadline_left_ms(deadline due);

/* Full jitter: uniform in [0, min(cap, base * 2^attempt)], with attempts counted from 0. */
int64_t backoff_ms(int attempt, int64_t base_ms, int64_t cap_ms);

/* Sleeps and returns true, unless that would reach the deadline. */
bool sleep_before(deadline due, int64_t duration_ms);

typedef struct {
    char text[40];
} time_text;

/* As in 2026-01-31T12:00:00.000Z. */
time_text time_to_iso(int64_t epoch_ms);

/* Reads an ISO 8601 time in UTC, or an HTTP date. */
bool time_parse(const char *text, int64_t *epoch_ms);

#endif
