#include "base/parallel.h"
#include "sides.h"

#include <pthread.h>
#include <stdatomic.h>

static pthread_barrier_t all_running;
static atomic_int threads_seen;
static _Thread_local bool counted;

/* The first tasks wait for each other, so they hang unless each has a thread. */
static status meet(void *context, size_t index, arena *scope, error *err) {
    (void)context, (void)scope, (void)err;
    threads_seen += !counted;
    counted = true;
    if (index < PARALLEL_MOST_THREADS)
        pthread_barrier_wait(&all_running);
    return OK;
}

Test(quick, threads) {
    pthread_barrier_init(&all_running, NULL, PARALLEL_MOST_THREADS);
    ASSERT_OK(parallel_for(&test_scope, 1000, PARALLEL_MOST_THREADS + 1, meet, NULL, &test_error));
    cr_assert_eq(threads_seen, PARALLEL_MOST_THREADS);
}
