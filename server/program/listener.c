#include "server/program/listener.h"

#include "base/file.h"
#include "server/call.h"

#include <errno.h>
#include <microhttpd.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

enum {
    MOST_HEADER_BYTES = 32 * 1024,
    MOST_PEM_BYTES = 1024 * 1024,
    JOINED_REPLY_BYTES = 32 * 1024, /* a smaller reply is copied, to go out with its headers */
    THREAD_STACK_BYTES = 8 * 1024 * 1024, /* the deepest JSON needs over 1 MiB under ASan */
    DRAIN_MS = 30000,
    DRAIN_POLL_MS = 5
};

struct listener {
    server *catalog;
    struct MHD_Daemon *daemon;
    int port;
    atomic_int requests; /* that have begun and whose replies are not sent */
    atomic_bool stopping;
};

/* Lives in its own arena. */
typedef struct {
    arena scope;
    server_request request;
    buf body;
    size_t received;
    bool has_headers;
    bool failed;
} exchange;

/* Gets the target before the library has decoded it, as %2F in a name must not become a slash. */
static void *on_target(void *context, const char *target, struct MHD_Connection *connection) {
    (void)connection;
    arena scope = {0};
    exchange *current = NEW(&scope, exchange);
    char *rest = text_copy(&scope, target ? target : "");
    if (!current || !rest) {
        arena_free(&scope);
        return NULL;
    }
    current->scope = scope;
    current->request.path = strsep(&rest, "?");
    current->request.query = rest;
    ((listener *)context)->requests++;
    return current;
}

static void on_completed(void *context, struct MHD_Connection *connection, void **state,
                         enum MHD_RequestTerminationCode reason) {
    (void)connection, (void)reason;
    exchange *current = *state;
    if (!current)
        return;
    *state = NULL;
    arena_free(&current->scope);
    ((listener *)context)->requests--;
}

static enum MHD_Result on_header(void *context, enum MHD_ValueKind kind, const char *name,
                                 const char *value) {
    (void)kind;
    exchange *current = context;
    current->failed |=
        !pairs_add(&current->scope, &current->request.headers, name, value ? value : "");
    return MHD_YES;
}

static struct MHD_Response *make_response(arena *scope, const server_reply *reply) {
    struct MHD_IoVec parts[SERVER_MOST_REPLY_PARTS];
    size_t size = 0;
    for (size_t i = 0; i < reply->part_count; i++) {
        parts[i] = (struct MHD_IoVec){reply->parts[i].data, reply->parts[i].size};
        size += reply->parts[i].size;
    }
    char *joined = size <= JOINED_REPLY_BYTES ? arena_alloc(scope, size) : NULL;
    if (!joined)
        return MHD_create_response_from_iovec(parts, (unsigned)reply->part_count, NULL, NULL);
    char *end = joined;
    for (size_t i = 0; i < reply->part_count; i++)
        end = mempcpy(end, parts[i].iov_base, parts[i].iov_len);
    return MHD_create_response_from_buffer(size, joined, MHD_RESPMEM_PERSISTENT);
}

static enum MHD_Result send_reply(const listener *running, struct MHD_Connection *connection,
                                  arena *scope, const server_reply *reply) {
    struct MHD_Response *response = make_response(scope, reply);
    if (!response)
        return MHD_NO;
    const pair headers[] = {{"Content-Type", reply->content_type},
                            {"ETag", reply->etag},
                            {"WWW-Authenticate", reply->code == 401 ? "Bearer" : NULL},
                            {"Cache-Control", reply->code == 200 ? "no-store" : NULL},
                            {"Connection", running->stopping ? "close" : NULL}};
    for (size_t i = 0; i < COUNT_OF(headers); i++)
        if (headers[i].value)
            MHD_add_response_header(response, headers[i].key, headers[i].value);
    enum MHD_Result queued = MHD_queue_response(connection, (unsigned)reply->code, response);
    MHD_destroy_response(response);
    return queued;
}

static void refuse_body(const listener *running, exchange *current, server_reply *reply) {
    error err;
    buf_check(&current->body, "the body", &err);
    if (current->failed || current->body.failure != ERR_LIMIT) {
        server_error_reply(&current->scope, 500, "ServiceFailureException", "out of memory", reply);
        return;
    }
    /* If the limit was a stranger's, the refusal to give is that of the token. */
    *reply = (server_reply){0};
    current->request.body = buf_contents(&(buf){0});
    if (current->body.limit < SERVER_MOST_BODY_BYTES)
        server_handle(running->catalog, &current->scope, &current->request, reply);
    if (reply->code != 401 && reply->code != 403)
        server_error_reply(&current->scope, 413, "BadRequestException", err.message, reply);
}

/* Returns false if the body is not worth waiting for. */
static bool read_headers(const listener *running, struct MHD_Connection *connection,
                         exchange *current) {
    current->has_headers = true;
    MHD_get_connection_values(connection, MHD_HEADER_KIND, on_header, current);
    const pairs *headers = &current->request.headers;
    int64_t announced = 0;
    slice_to_int64(slice_of(pairs_get_any_case(headers, "Content-Length")), &announced);
    size_t limit = SERVER_MOST_ANONYMOUS_BODY_BYTES;
    if ((uint64_t)announced > limit || pairs_get_any_case(headers, "Transfer-Encoding"))
        limit = server_body_limit(running->catalog, &current->request);
    current->body = buf_make(&current->scope, limit);
    if ((uint64_t)announced > limit)
        current->body.failure = ERR_LIMIT;
    /* Hanging up on a client that is still sending can cost it the reply, so a body that is only a
     * little too large is received and thrown away. */
    return announced <= 2 * (int64_t)SERVER_MOST_BODY_BYTES;
}

static enum MHD_Result on_request(void *context, struct MHD_Connection *connection, const char *url,
                                  const char *method, const char *http_version, const char *data,
                                  size_t *size, void **state) {
    (void)url, (void)http_version;
    const listener *running = context;
    exchange *current = *state;
    if (!current)
        return MHD_NO;
    current->request.method = method;
    if (!current->has_headers && read_headers(running, connection, current))
        return MHD_YES;
    if (*size > 0) {
        buf_append(&current->body, data, *size);
        current->received += *size;
        *size = 0;
        return current->received <= 2 * (size_t)SERVER_MOST_BODY_BYTES ? MHD_YES : MHD_NO;
    }

    server_reply reply;
    current->request.body = buf_contents(&current->body);
    if (current->failed || current->body.failure != OK)
        refuse_body(running, current, &reply);
    else
        server_handle(running->catalog, &current->scope, &current->request, &reply);
    return send_reply(running, connection, &current->scope, &reply);
}

static void PRINTF_LIKE(2, 0) on_problem(void *context, const char *format, va_list arguments) {
    char message[512];
    vsnprintf(message, sizeof message, format, arguments);
    message[strcspn(message, "\n")] = '\0';
    server_log(((const listener *)context)->catalog, "http", message);
}

static status open_socket(const server_options *options, int *out, int *port, error *err) {
    socket_address address = options->address;
    socklen_t size = address.any.sa_family == AF_INET6 ? sizeof address.v6 : sizeof address.v4;
    int file = socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (file >= 0 && setsockopt(file, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
        bind(file, &address.any, size) == 0 && listen(file, SOMAXCONN) == 0 &&
        getsockname(file, &address.any, &size) == 0) {
        *out = file;
        *port =
            ntohs(address.any.sa_family == AF_INET6 ? address.v6.sin6_port : address.v4.sin_port);
        return OK;
    }
    status result = file_check(-errno, "listen on", options->listen, err);
    if (file >= 0)
        close(file);
    return result;
}

status listener_start(arena *owner, server *catalog, const server_options *options, listener **out,
                      error *err) {
    listener *running = *out = NEW(owner, listener);
    TRY_ALLOC(running, err);
    running->catalog = catalog;
    slice cert = {0}, key = {0};
    if (options->tls_cert) {
        TRY(file_read(owner, options->tls_cert, MOST_PEM_BYTES, &cert, err));
        TRY(file_read(owner, options->tls_key, MOST_PEM_BYTES, &key, err));
    }
    struct MHD_OptionItem tls[] = {
        {cert.data ? MHD_OPTION_HTTPS_MEM_CERT : MHD_OPTION_END, 0, (void *)cert.data},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, (void *)key.data},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2"},
        {MHD_OPTION_END, 0, NULL}};
    int file = -1;
    TRY(open_socket(options, &file, &running->port, err));
    unsigned flags = MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC |
                     MHD_USE_ERROR_LOG | (cert.data ? MHD_USE_TLS : 0);
    /* clang-format off */
    running->daemon = MHD_start_daemon(flags, 0, NULL, NULL, on_request, running,
        MHD_OPTION_EXTERNAL_LOGGER, on_problem, running,
        MHD_OPTION_LISTEN_SOCKET, file,
        MHD_OPTION_URI_LOG_CALLBACK, on_target, running,
        MHD_OPTION_NOTIFY_COMPLETED, on_completed, running,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)options->max_connections,
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)options->idle_timeout_s,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)MOST_HEADER_BYTES,
        MHD_OPTION_THREAD_STACK_SIZE, (size_t)THREAD_STACK_BYTES,
        MHD_OPTION_ARRAY, tls,
        MHD_OPTION_END);
    /* clang-format on */
    if (running->daemon)
        return OK;
    return FAIL(err, ERR_CONFIG, "cannot start the HTTP server%s",
                cert.data ? "; check that the certificate and key are PEM and belong together"
                          : "");
}

int listener_port(const listener *running) {
    return running->port;
}

void listener_stop(listener *running) {
    running->stopping = true;
    MHD_socket file = MHD_quiesce_daemon(running->daemon);
    if (file != MHD_INVALID_SOCKET)
        shutdown(file, SHUT_RDWR); /* refuses new clients now; it may be closed only at the end */
    deadline due = deadline_in(DRAIN_MS);
    while (running->requests > 0 && sleep_before(due, DRAIN_POLL_MS)) {
    }
    MHD_stop_daemon(running->daemon);
    if (file != MHD_INVALID_SOCKET)
        close(file);
}
