/* Starts threads for one loop and joins them at its end. Each takes the next index that is free,
 * and allocates in an arena of its own, which the caller then adopts. */
#include "base/parallel.h"

#include "base/os.h"

#include <pthread.h>
#include <stdatomic.h>

enum {
    WATCH_US = 1000
};

typedef struct {
    parallel_task task;
    void *context;
    size_t count;
    atomic_size_t next;
} job;

typedef struct {
    job *shared;
    pthread_t thread;
    arena scope;
    _Atomic int64_t busy_since_us;
    size_t failed_index;
    error failure;
} worker;

static void *work(void *argument) {
    worker *self = argument;
    job *shared = self->shared;
    for (size_t i = 0; (i = atomic_fetch_add(&shared->next, 1)) < shared->count;) {
        self->busy_since_us = os->monotonic_us();
        if (shared->task(shared->context, i, &self->scope, &self->failure) != OK) {
            self->failed_index = i;
            atomic_store(&shared->next, shared->count);
        }
    }
    return NULL;
}

/* The first worker is the calling thread. */
static status finish(arena *scope, worker *workers, size_t started, error *err) {
    const worker *first_failed = &workers[0];
    for (size_t i = 0; i < started; i++) {
        if (i > 0)
            pthread_join(workers[i].thread, NULL);
        arena_adopt(scope, &workers[i].scope);
        if (workers[i].failed_index < first_failed->failed_index)
            first_failed = &workers[i];
    }
    if (first_failed->failed_index == workers[0].shared->count)
        return OK;
    *err = first_failed->failure;
    return err->code;
}

status parallel_for(arena *scope, size_t count, size_t threads, parallel_task task, void *context,
                    error *err) {
    threads = threads < count ? threads : count;
    threads = threads < PARALLEL_MOST_THREADS ? threads : PARALLEL_MOST_THREADS;
    if (threads <= 1 || !os->threads) {
        for (size_t i = 0; i < count; i++)
            TRY(task(context, i, scope, err));
        return OK;
    }

    job shared = {task, context, count, 0};
    worker workers[PARALLEL_MOST_THREADS];
    size_t started = 0;
    for (; started < threads; started++) {
        worker *next = &workers[started];
        *next = (worker){.shared = &shared, .failed_index = count};
        if (started > 0 && pthread_create(&next->thread, NULL, work, next) != 0)
            break; /* fewer threads do the same work */
    }
    work(&workers[0]);
    return finish(scope, workers, started, err);
}

status parallel_for_stalling(arena *scope, size_t count, int64_t stall_ms, parallel_task task,
                             void *context, error *err) {
    if (count <= PARALLEL_MOST_THREADS || !os->threads)
        return parallel_for(scope, count, PARALLEL_MOST_THREADS, task, context, err);
    SCRATCH(own);
    worker *workers = NEW_ARRAY(&own, worker, PARALLEL_MOST_STALLED + 1);
    TRY_ALLOC(workers, err);
    job shared = {task, context, count, 0};
    workers[0] = (worker){.shared = &shared, .failed_index = count};
    size_t started = 1;
    for (bool can_start = true; can_start && shared.next < count; os->sleep_us(WATCH_US)) {
        int64_t now_us = os->monotonic_us();
        size_t moving = 0;
        for (size_t i = 1; i < started; i++)
            moving += now_us - workers[i].busy_since_us <= stall_ms * 1000;
        for (; can_start && moving < PARALLEL_MOST_THREADS; moving++) {
            worker *next = &workers[started];
            *next = (worker){.shared = &shared, .busy_since_us = now_us, .failed_index = count};
            can_start = pthread_create(&next->thread, NULL, work, next) == 0 &&
                        ++started <= PARALLEL_MOST_STALLED;
        }
    }
    work(&workers[0]); /* whatever is left once no more threads can start */
    return finish(scope, workers, started, err);
}
