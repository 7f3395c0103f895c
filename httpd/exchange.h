/* One request and its reply: the callbacks through which libmicrohttpd hands over a request piece
 * by piece, and the turning of a handler's reply into the library's. Their context is the httpd. */
#ifndef ICEFENCE_HTTPD_EXCHANGE_H
#define ICEFENCE_HTTPD_EXCHANGE_H

#include "httpd/connections.h"

#include <microhttpd.h>
#include <stdatomic.h>

struct httpd {
    httpd_settings settings;
    connection_list connections;
    struct MHD_Daemon *daemon;
    int socket;
    int port;
    pthread_t acceptor;
    atomic_bool stopping;
};

void *exchange_begin(void *context, const char *target, struct MHD_Connection *peer);

enum MHD_Result exchange_continue(void *context, struct MHD_Connection *peer, const char *url,
                                  const char *method, const char *http_version, const char *data,
                                  size_t *size, void **state);

void exchange_end(void *context, struct MHD_Connection *peer, void **state,
                  enum MHD_RequestTerminationCode reason);

#endif
