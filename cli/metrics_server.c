#include "metrics_server.h"

#include <microhttpd.h>
#include <netdb.h>

enum {
    MOST_CONNECTIONS = 64,
    IDLE_SECONDS = 30
};

// NOLINTBEGIN(readability-non-const-parameter): the library fixes the signature
static enum MHD_Result answer(void *jobs, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *body,
                              size_t *body_size, void **state) {
    (void)method, (void)version, (void)body, (void)body_size, (void)state;
    SCRATCH(scope);
    buf out = buf_make(&scope, 16 * MIB);
    bool known = text_equal(path, "/metrics");
    if (known)
        follow_write_metrics(&out, jobs);
    else
        buf_text(&out, "See /metrics\n");
    struct MHD_Response *response =
        out.failure == OK
            ? MHD_create_response_from_buffer(out.size, out.data, MHD_RESPMEM_MUST_COPY)
            : NULL;
    if (!response)
        return MHD_NO;
    MHD_add_response_header(response, "Content-Type", "text/plain; version=0.0.4; charset=utf-8");
    enum MHD_Result queued =
        MHD_queue_response(connection, known ? MHD_HTTP_OK : MHD_HTTP_NOT_FOUND, response);
    MHD_destroy_response(response);
    return queued;
}
// NOLINTEND(readability-non-const-parameter)

static void stop(void *daemon) {
    MHD_stop_daemon(daemon);
}

status metrics_serve(arena *owner, const char *address, follow_jobs *jobs, error *err) {
    const char *colon = strrchr(address, ':');
    slice host = {address, colon ? (size_t)(colon - address) : 0};
    if (host.size > 2 && host.data[0] == '[' && host.data[host.size - 1] == ']')
        host = (slice){host.data + 1, host.size - 2};
    const char *name = slice_copy(owner, host);
    TRY_ALLOC(name, err);
    int64_t port = 0;
    struct addrinfo *found = NULL;
    if (!colon || !slice_to_int64(slice_of(colon + 1), &port) || port < 1 || port > UINT16_MAX ||
        getaddrinfo(name, colon + 1, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found) != 0)
        return FAIL(err, ERR_CONFIG, "'%s' is not an address such as 127.0.0.1:9464", address);
    unsigned flags =
        MHD_USE_AUTO_INTERNAL_THREAD | (found->ai_family == AF_INET6 ? MHD_USE_IPv6 : 0U);
    struct MHD_Daemon *daemon =
        MHD_start_daemon(flags, (uint16_t)port, NULL, NULL, answer, jobs, MHD_OPTION_SOCK_ADDR,
                         found->ai_addr, MHD_OPTION_CONNECTION_LIMIT, (unsigned)MOST_CONNECTIONS,
                         MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS, MHD_OPTION_END);
    freeaddrinfo(found);
    if (!daemon)
        return FAIL(err, ERR_IO, "cannot serve metrics on %s; is the port in use?", address);
    TRY_ALLOC(arena_defer(owner, stop, daemon), err);
    return OK;
}
