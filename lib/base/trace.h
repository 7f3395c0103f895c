/* The trace that --verbose and the trace-file key turn on: one line for each request, retry and
 * decision. It belongs to the whole process, and any thread may write to it. While it is off, TRACE
 * tests one flag and does not evaluate its arguments.
 *
 * Never pass it a key, a token, a header, a request's body, or SQL that may hold one of them. */
#ifndef ICEFENCE_BASE_TRACE_H
#define ICEFENCE_BASE_TRACE_H

#include "base/error.h"

#include <stdatomic.h>
#include <stdbool.h>

extern atomic_bool trace_enabled;

static inline bool trace_is_on(void) {
    return atomic_load_explicit(&trace_enabled, memory_order_relaxed);
}

/* `TRACE("commit", "attempt %d lost to snapshot %lld", ...)` writes
 * "2026-01-31T12:00:00.000Z [PID] commit: attempt 2 lost to snapshot 7". */
#define TRACE(topic, ...) (trace_is_on() ? trace_write(topic, __VA_ARGS__) : (void)0)

void trace_write(const char *topic, const char *format, ...) PRINTF_LIKE(2, 3);

void trace_to_stderr(void);

/* Also appends the trace to `path`, in place of any earlier file; NULL stops that. Several
 * processes may share one file. */
status trace_to_file(const char *path, error *err);

#endif
