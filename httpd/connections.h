/* The open connections, and the limits that keep one client from holding up the others. Each
 * connection records what it is doing, and since when. One that breaks a limit is cut by shutting
 * its socket down, which wakes its thread to clean up. A connection whose handler is running is
 * never cut. */
#ifndef ICEFENCE_HTTPD_CONNECTIONS_H
#define ICEFENCE_HTTPD_CONNECTIONS_H

#include "httpd/httpd.h"

#include <pthread.h>
#include <sys/queue.h>

typedef enum {
    PHASE_IDLE,    /* no request line has arrived */
    PHASE_HEADERS, /* receiving them */
    PHASE_BODY,
    PHASE_HANDLING,
    PHASE_SENDING,
} connection_phase;

typedef struct connection connection;

typedef struct {
    const httpd_settings *limits;
    pthread_mutex_t mutex;
    TAILQ_HEAD(, connection) open; /* those not yet cut, the longest in its phase first */
    size_t count;
} connection_list;

void connections_init(connection_list *all, const httpd_settings *limits);

/* Takes a new socket in, making room if the list is full. If none can be made, the socket is cut
 * and NULL returned. */
connection *connections_add(connection_list *all, int socket);

/* Call it before the socket is closed. `link` may be NULL. */
void connections_remove(connection_list *all, connection *link);

/* `held` is the memory that a reply keeps alive while it is sent. Returns false if the connection
 * was cut: its request must not be handled then, as the client could not learn the outcome. */
bool connections_enter(connection_list *all, connection *link, connection_phase phase, slice held);

/* Cuts the connection that loses least by it, if there is one. */
void connections_make_room(connection_list *all);

/* Cuts the clients that are too slow. Call it a few times a second. */
void connections_cut_slow(connection_list *all);

/* Whether any request has begun whose reply is not yet sent. */
bool connections_are_busy(connection_list *all);

#endif
