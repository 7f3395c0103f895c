/* The address that a listener binds, read from text such as 127.0.0.1:8181 or [::1]:8181. */
#ifndef ICEFENCE_HTTPD_ADDRESS_H
#define ICEFENCE_HTTPD_ADDRESS_H

#include "base/text.h"

#include <netinet/in.h>

typedef union {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} socket_address;

typedef struct {
    const char *text; /* as given */
    slice host;       /* as given, with any brackets */
    int port;         /* 0 picks a free one */
    bool is_loopback;
    socket_address socket;
} httpd_address;

/* Takes an IP address or "localhost", and other host names only if `look_up` is set. Borrows
 * `text`. Returns false if it is no such address. */
bool httpd_address_parse(const char *text, bool look_up, httpd_address *out);

/* Opens a non-blocking socket that listens there, and gives the port that it got. */
status httpd_address_listen(const httpd_address *address, int *file, int *port, error *err);

#endif
