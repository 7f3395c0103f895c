/* Lends database connections to threads. An idle one is used again, a new one is opened up to
 * the limit, and beyond that a thread waits. */
#include "server/store/pool.h"

static void close_idle(pool *connections) {
    while (connections->idle_count > 0)
        connections->close(connections->idle[--connections->idle_count]);
}

static void stop(void *owned) {
    pool *connections = owned;
    close_idle(connections);
    pthread_cond_destroy(&connections->returned);
    pthread_mutex_destroy(&connections->mutex);
}

status pool_start(arena *owner, pool *connections, error *err) {
    pthread_mutex_init(&connections->mutex, NULL);
    pthread_cond_init(&connections->returned, NULL);
    TRY_ALLOC(arena_defer(owner, stop, connections), err);
    return OK;
}

status pool_take(pool *connections, void **connection, error *err) {
    pthread_mutex_lock(&connections->mutex);
    while (connections->lent_count == POOL_SIZE)
        pthread_cond_wait(&connections->returned, &connections->mutex);
    connections->lent_count++;
    *connection = connections->idle_count ? connections->idle[--connections->idle_count] : NULL;
    pthread_mutex_unlock(&connections->mutex);

    status result = *connection ? OK : connections->open(connections->address, connection, err);
    if (result != OK)
        pool_return(connections, *connection, true);
    return result;
}

void pool_return(pool *connections, void *connection, bool broken) {
    pthread_mutex_lock(&connections->mutex);
    connections->lent_count--;
    if (connection)
        connections->idle[connections->idle_count++] = connection;
    if (broken)
        close_idle(connections);
    pthread_cond_signal(&connections->returned);
    pthread_mutex_unlock(&connections->mutex);
}
