/* The command line of icefence-catalog. */
#ifndef ICEFENCE_SERVER_OPTIONS_H
#define ICEFENCE_SERVER_OPTIONS_H

#include "httpd/httpd.h"
#include "server/server.h"

typedef struct {
    bool wants_help;
    bool wants_version;
    text_list words; /* a command and its arguments; empty to serve */

    const char *listen;
    httpd_address address;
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
