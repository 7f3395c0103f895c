/* The command line of icefence-catalog. */
#ifndef ICEFENCE_SERVER_OPTIONS_H
#define ICEFENCE_SERVER_OPTIONS_H

#include "server/server.h"

#include <netinet/in.h>

typedef union {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} socket_address;

typedef struct {
    bool wants_help;
    bool wants_version;
    text_list words; /* a command and its arguments; empty to serve */

    const char *listen;
    socket_address address;
    bool is_loopback;
    const char *db;
    const char *credentials;
    const char *tls_cert;
    const char *tls_key;
    int64_t max_connections;
    int64_t idle_timeout_s;
    server_settings settings; /* without the store, the principals and the log */
} server_options;

extern const char server_usage[];

/* Opens no file and no socket. `folder` is what relative warehouse paths start from. */
status server_options_parse(arena *scope, int argc, char *const *argv, const char *folder,
                            server_options *out, error *err);

#endif
