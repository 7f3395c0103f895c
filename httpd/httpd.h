/* The one HTTP listener, for the catalog, the gateway and the metrics. It gives each connection a
 * thread, so a handler may block, and calls the handler once a whole request has arrived. The
 * handler describes the reply, and the listener sends it. libmicrohttpd speaks the protocol;
 * connections.h keeps one client from holding up the others. */
#ifndef ICEFENCE_HTTPD_HTTPD_H
#define ICEFENCE_HTTPD_HTTPD_H

#include "base/pairs.h"
#include "httpd/address.h"

enum {
    HTTPD_MOST_HEADER_BYTES = 32 * 1024
};

typedef struct {
    const char *method;
    const char *path;  /* still encoded */
    const char *query; /* still encoded; NULL if there is none */
    pairs headers;     /* look up with pairs_get_any_case */
    slice body;        /* padded like a buf's contents */
    size_t body_limit;
    bool body_too_large; /* it was past `body_limit`, and `body` is empty */
} httpd_request;

/* Puts the next bytes of a body in `buffer`: at least one, and at most `room`. After a failure the
 * connection is cut, so the client gets less than Content-Length promised and knows it. */
typedef status (*httpd_reader)(void *context, char *buffer, size_t room, size_t *size, error *err);

/* The body is one of `parts`, `file` and `read`, or none. Nothing is copied or closed: it must all
 * last as long as the request's scope. A reply to HEAD is sent without its body, so it may give
 * just a `size`. */
typedef struct {
    int code; /* left at 0, the connection is cut */
    const char *content_type;
    pairs headers; /* Content-Length, Date and Connection are added */

    VECTOR(slice) parts; /* bytes in memory, sent one after the other */

    const int *file; /* `size` bytes of an open file, from `offset` */
    int64_t offset;

    httpd_reader read; /* `size` bytes, as they come */
    void *read_context;

    int64_t size;
} httpd_reply;

/* Adds bytes to a reply's body. Returns false if memory runs out. */
bool httpd_add_part(arena *scope, httpd_reply *reply, slice bytes);

/* `reply` starts empty. `scope` ends once the reply is sent or the connection is lost. */
typedef void (*httpd_handler)(void *context, arena *scope, const httpd_request *request,
                              httpd_reply *reply);

/* A limit left at 0 takes the default. */
typedef struct {
    httpd_address address;
    const char *tls_cert; /* the paths of PEM files, for HTTPS */
    const char *tls_key;

    void *context; /* for the three functions, which many threads call at once */
    httpd_handler handle;
    /* The largest body worth receiving, going by the headers. Without it, none is. */
    size_t (*body_limit)(void *context, const httpd_request *request);
    void (*log)(void *context, const char *problem); /* or NULL */

    size_t most_body_bytes; /* the most that `body_limit` gives */
    size_t most_connections;
    size_t most_held_bytes; /* of memory, kept by replies that their clients are slow to read */
    size_t stack_bytes;     /* for each connection's thread */
    int64_t idle_timeout_ms;
    int64_t header_timeout_ms; /* from the request line to the last header */
} httpd_settings;

typedef struct httpd httpd;

/* Serves until `owner` ends. Then it refuses new clients, lets the requests under way finish, and
 * closes the connections. */
status httpd_start(arena *owner, const httpd_settings *settings, httpd **out, error *err);

int httpd_port(const httpd *running);

/* Readies a process to serve: allows it all the descriptors that it may have, and makes a lost
 * client or a full disk an error in place of a signal. */
void httpd_prepare_process(void);

#endif
