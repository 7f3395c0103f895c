/* Serves a catalog over HTTP or HTTPS with libmicrohttpd, one thread per connection. */
#ifndef ICEFENCE_SERVER_LISTENER_H
#define ICEFENCE_SERVER_LISTENER_H

#include "server/program/options.h"

typedef struct listener listener;

status listener_start(arena *owner, server *catalog, const server_options *options, listener **out,
                      error *err);

int listener_port(const listener *running);

/* Stops accepting, lets the requests under way finish, and closes the connections. */
void listener_stop(listener *running);

#endif
