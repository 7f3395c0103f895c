/* HTTP requests over kept-alive connections. Safe to call from several threads. */
#ifndef ICEFENCE_NET_HTTP_H
#define ICEFENCE_NET_HTTP_H

#include "base/buf.h"
#include "base/clock.h"
#include "base/pairs.h"
#include "base/stream.h"

typedef struct {
    const char *ca_file;   /* NULL for the system's authorities */
    const char *cert_file; /* a client certificate, or NULL */
    const char *key_file;
    bool insecure; /* skips verification of the server */
} http_tls;

typedef struct http_request {
    const char *method;
    const char *url;
    pairs headers;
    slice body;
    const byte_source *streamed_body; /* in place of `body`, or NULL */
    /* If set, gets the body of a 2xx reply as it arrives, in place of the response's `body`. The
     * response's code and headers are set by then. */
    const byte_sink *reply_sink;
    size_t reply_limit; /* on a body that is kept, after decompression */
    deadline due;
    http_tls tls;
    bool accept_compressed;
    bool direct;     /* never through a proxy */
    bool repeatable; /* sending it twice does no harm */
} http_request;

typedef struct http_response {
    int code;
    pairs headers; /* look up with pairs_get_any_case */
    slice body;    /* padded like a buf's contents */
    bool sent;     /* after a failure: the server may have received the request */
} http_response;

/* One exchange; no redirect is followed, and a request that is not repeatable goes out at most
 * once. Any reply is OK, whatever its code. Otherwise: ERR_UNAVAILABLE, ERR_TIMEOUT, ERR_LIMIT, or
 * ERR_DENIED for a TLS failure. Messages never hold the URL or a header. */
status http_send(arena *scope, const http_request *request, http_response *response, error *err);

/* What to advise after ERR_DENIED from a server that a [catalog.NAME] section names. */
#define HTTP_TLS_ADVICE "if it has a private authority, name its certificate in ssl.cabundle"

/* For repeatable requests: whether the outcome of try number `attempt` (from 0) is worth another,
 * in which case this has waited, with jitter and as Retry-After asks, within the deadline. */
bool http_wait_to_retry(status result, const http_response *response, int attempt, deadline due);

/* http_send, repeated as http_wait_to_retry advises. Not for a request with a `reply_sink`. */
status http_send_retrying(arena *scope, const http_request *request, http_response *response,
                          error *err);

#endif
