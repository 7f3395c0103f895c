/* Puts a catalog behind the HTTP listener, by translating between their requests and replies. */
#ifndef ICEFENCE_SERVER_PROGRAM_HTTP_H
#define ICEFENCE_SERVER_PROGRAM_HTTP_H

#include "server/program/options.h"

/* As httpd_start. */
status server_listen(arena *owner, server *catalog, const server_options *options, httpd **out,
                     error *err);

#endif
