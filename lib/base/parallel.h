/* Runs independent, mostly waiting tasks side by side. */
#ifndef ICEFENCE_BASE_PARALLEL_H
#define ICEFENCE_BASE_PARALLEL_H

#include "base/arena.h"
#include "base/error.h"

#include <stdint.h>

enum {
    PARALLEL_MOST_THREADS = 16,
    PARALLEL_MOST_STALLED = 256
};

/* `scope` belongs to the running thread; what is allocated there lasts as long as the caller's. */
typedef status (*parallel_task)(void *context, size_t index, arena *scope, error *err);

/* Calls `task` for each index below `count`, on at most `threads` threads, the caller's included.
 * After a failure no further task starts, and the error of the lowest failed index is returned. */
status parallel_for(arena *scope, size_t count, size_t threads, parallel_task task, void *context,
                    error *err);

/* The same on PARALLEL_MOST_THREADS, for tasks of which some may wait until a deadline. One that
 * has run for `stall_ms` no longer counts, and another thread goes on in its place. */
status parallel_for_stalling(arena *scope, size_t count, int64_t stall_ms, parallel_task task,
                             void *context, error *err);

#endif
