/* Database connections, opened when needed and lent to one thread at a time. */
#ifndef ICEFENCE_SERVER_POOL_H
#define ICEFENCE_SERVER_POOL_H

#include "base/arena.h"
#include "base/error.h"

#include <pthread.h>

enum {
    POOL_SIZE = 16
};

typedef struct {
    status (*open)(const char *address, void **connection, error *err);
    void (*close)(void *connection);
    const char *address;

    pthread_mutex_t mutex;
    pthread_cond_t returned;
    void *idle[POOL_SIZE];
    size_t idle_count;
    size_t lent_count;
} pool;

/* Set the first three members before. The connections are closed when `owner` ends. */
status pool_start(arena *owner, pool *connections, error *err);

/* Waits while all are lent. */
status pool_take(pool *connections, void **connection, error *err);

/* A broken connection is closed along with the idle ones, which the same outage will have cut. */
void pool_return(pool *connections, void *connection, bool broken);

#endif
