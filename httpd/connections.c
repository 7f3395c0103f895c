/* One list under one mutex. A connection moves to its end at each change of phase, so the list
 * stays in order of age and the first that fits is the one to cut. */
#include "httpd/connections.h"

#include "base/os.h"

#include <sys/socket.h>

enum {
    SLOW_AFTER_MS = 1000 /* until then, a request or a reply is taken to be on its way */
};

struct connection {
    TAILQ_ENTRY(connection) by_age;
    int socket;
    connection_phase phase;
    int64_t since_us;
    slice held;
    bool is_cut;
};

void connections_init(connection_list *all, const httpd_settings *limits) {
    *all = (connection_list){.limits = limits, .mutex = PTHREAD_MUTEX_INITIALIZER};
    TAILQ_INIT(&all->open);
}

static int64_t age_ms(const connection *link) {
    return (os->monotonic_us() - link->since_us) / 1000;
}

static void forget(connection_list *all, connection *link) {
    TAILQ_REMOVE(&all->open, link, by_age);
    all->count--;
}

static void cut(connection_list *all, connection *link) {
    /* Without lingering, the kernel too drops what it holds for the client. */
    if (link->phase == PHASE_SENDING)
        setsockopt(link->socket, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1},
                   sizeof(struct linger));
    shutdown(link->socket, SHUT_RDWR);
    link->is_cut = true;
    forget(all, link);
}

/* The one that has waited longest for its client: to begin a request, or to finish a slow one. */
static bool cut_one(connection_list *all) {
    connection *link = NULL;
    TAILQ_FOREACH(link, &all->open, by_age) {
        bool is_receiving = link->phase == PHASE_HEADERS || link->phase == PHASE_BODY;
        if (link->phase == PHASE_IDLE || (is_receiving && age_ms(link) >= SLOW_AFTER_MS)) {
            cut(all, link);
            return true;
        }
    }
    return false;
}

void connections_make_room(connection_list *all) {
    pthread_mutex_lock(&all->mutex);
    cut_one(all);
    pthread_mutex_unlock(&all->mutex);
}

connection *connections_add(connection_list *all, int socket) {
    pthread_mutex_lock(&all->mutex);
    bool has_room = all->count < all->limits->most_connections || cut_one(all);
    connection *link = has_room ? os->reallocate(NULL, sizeof *link) : NULL;
    if (link) {
        *link = (connection){.socket = socket, .since_us = os->monotonic_us()};
        TAILQ_INSERT_TAIL(&all->open, link, by_age);
        all->count++;
    } else {
        shutdown(socket, SHUT_RDWR);
    }
    pthread_mutex_unlock(&all->mutex);
    return link;
}

void connections_remove(connection_list *all, connection *link) {
    if (!link)
        return;
    pthread_mutex_lock(&all->mutex);
    if (!link->is_cut)
        forget(all, link);
    pthread_mutex_unlock(&all->mutex);
    os->release(link);
}

bool connections_enter(connection_list *all, connection *link, connection_phase phase, slice held) {
    pthread_mutex_lock(&all->mutex);
    bool is_open = !link->is_cut;
    if (is_open) {
        link->phase = phase;
        link->held = held;
        link->since_us = os->monotonic_us();
        TAILQ_REMOVE(&all->open, link, by_age);
        TAILQ_INSERT_TAIL(&all->open, link, by_age);
    }
    pthread_mutex_unlock(&all->mutex);
    return is_open;
}

static bool is_held_by_newer(const connection *link) {
    for (const connection *newer = link; (newer = TAILQ_NEXT(newer, by_age));)
        if (newer->held.data == link->held.data)
            return true;
    return false;
}

/* A reply keeps its bytes alive after a cache has let go of them, so slow readers could hold any
 * amount. Bytes that several replies share count once. */
static void cut_slow_readers(connection_list *all) {
    size_t held = 0, newest = 0;
    connection *link = NULL;
    TAILQ_FOREACH(link, &all->open, by_age) {
        if (link->held.size && age_ms(link) >= SLOW_AFTER_MS && !is_held_by_newer(link)) {
            newest = link->held.size;
            held += newest;
        }
    }
    /* The newest is spared, or a reply larger than the limit could never cross a slow network. */
    connection *next = TAILQ_FIRST(&all->open);
    while ((link = next) && held > all->limits->most_held_bytes && held > newest) {
        next = TAILQ_NEXT(link, by_age);
        if (link->held.size == 0)
            continue;
        held -= is_held_by_newer(link) ? 0 : link->held.size;
        cut(all, link);
    }
}

void connections_cut_slow(connection_list *all) {
    pthread_mutex_lock(&all->mutex);
    connection *link = NULL, *next = TAILQ_FIRST(&all->open);
    while ((link = next)) {
        next = TAILQ_NEXT(link, by_age);
        if (link->phase == PHASE_HEADERS && age_ms(link) >= all->limits->header_timeout_ms)
            cut(all, link);
    }
    cut_slow_readers(all);
    pthread_mutex_unlock(&all->mutex);
}

bool connections_are_busy(connection_list *all) {
    pthread_mutex_lock(&all->mutex);
    const connection *link = TAILQ_FIRST(&all->open);
    while (link && link->phase == PHASE_IDLE)
        link = TAILQ_NEXT(link, by_age);
    pthread_mutex_unlock(&all->mutex);
    return link != NULL;
}
