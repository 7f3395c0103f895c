/* Waits on a condition variable until a deadline. The wait uses the monotonic clock, so setting the
 * time of day does not change it. */
#ifndef ICEFENCE_BASE_WAIT_H
#define ICEFENCE_BASE_WAIT_H

#include "base/clock.h"

#include <pthread.h>
#include <time.h>

/* As pthread_cond_wait, but returns false if the deadline has passed. */
static inline bool wait_before(pthread_cond_t *condition, pthread_mutex_t *mutex, deadline due) {
    int64_t left_ms = deadline_left_ms(due);
    if (left_ms == 0)
        return false;
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    int64_t nanoseconds = until.tv_nsec + left_ms % 1000 * 1000000;
    until.tv_sec += left_ms / 1000 + nanoseconds / 1000000000;
    until.tv_nsec = nanoseconds % 1000000000;
    pthread_cond_clockwait(condition, mutex, CLOCK_MONOTONIC, &until);
    return true;
}

#endif
