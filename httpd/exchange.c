/* The library calls back at the request line, after the headers, for each piece of the body, and
 * once more when the request is whole. Only that last call runs the handler. */
#include "httpd/exchange.h"

#include "base/buf.h"

#include <fcntl.h>
#include <unistd.h>

enum {
    JOINED_REPLY_BYTES = 32 * 1024, /* a smaller reply is copied, to go out with its headers */
    STREAM_BUFFER_BYTES = 128 * 1024,
    /* Hanging up on a client that is still sending can cost it the reply, so a body that is only a
     * little too large is received and thrown away. */
    DISCARDED_BYTES = 64 * 1024
};

/* Lives in its own arena. */
typedef struct {
    arena scope;
    httpd *running;
    connection *link;
    httpd_request request;
    httpd_reply reply;
    buf body;
    size_t received;
    bool has_headers;
    bool out_of_memory;
} exchange;

static bool enter(exchange *current, connection_phase phase, slice held) {
    return connections_enter(&current->running->connections, current->link, phase, held);
}

bool httpd_add_part(arena *scope, httpd_reply *reply, slice bytes) {
    slice *part = VECTOR_PUSH(scope, &reply->parts);
    if (part)
        *part = bytes;
    return part != NULL;
}

/* Gets the target before the library has decoded it, as %2F in a name must not become a slash. */
void *exchange_begin(void *context, const char *target, struct MHD_Connection *peer) {
    connection *link =
        MHD_get_connection_info(peer, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    arena scope = {0};
    exchange *current = NEW(&scope, exchange);
    char *rest = text_copy(&scope, target ? target : "");
    if (!link || !current || !rest) {
        arena_free(&scope);
        return NULL;
    }
    *current = (exchange){.scope = scope, .running = context, .link = link};
    current->request.path = strsep(&rest, "?");
    current->request.query = rest;
    enter(current, PHASE_HEADERS, (slice){0});
    return current;
}

void exchange_end(void *context, struct MHD_Connection *peer, void **state,
                  enum MHD_RequestTerminationCode reason) {
    (void)peer, (void)reason;
    exchange *current = *state;
    if (!current)
        return;
    *state = NULL;
    connection *link = current->link;
    arena_free(&current->scope);
    connections_enter(&((httpd *)context)->connections, link, PHASE_IDLE, (slice){0});
}

static enum MHD_Result add_header(void *context, enum MHD_ValueKind kind, const char *name,
                                  const char *value) {
    (void)kind;
    exchange *current = context;
    current->out_of_memory |=
        !pairs_add(&current->scope, &current->request.headers, name, value ? value : "");
    return MHD_YES;
}

static size_t most_received(const exchange *current) {
    size_t twice = 2 * current->running->settings.most_body_bytes;
    return twice > DISCARDED_BYTES ? twice : DISCARDED_BYTES;
}

/* Returns false if the body is not worth waiting for. */
static bool read_headers(exchange *current, struct MHD_Connection *peer) {
    const httpd_settings *settings = &current->running->settings;
    httpd_request *request = &current->request;
    current->has_headers = true;
    MHD_get_connection_values(peer, MHD_HEADER_KIND, add_header, current);
    int64_t announced = 0;
    slice_to_int64(slice_of(pairs_get_any_case(&request->headers, "Content-Length")), &announced);
    if (announced || pairs_get_any_case(&request->headers, "Transfer-Encoding")) {
        enter(current, PHASE_BODY, (slice){0});
        if (settings->body_limit)
            request->body_limit = settings->body_limit(settings->context, request);
    }
    current->body = buf_make(&current->scope, request->body_limit);
    if ((uint64_t)announced > request->body_limit)
        current->body.failure = ERR_LIMIT;
    return (uint64_t)announced <= most_received(current);
}

static ssize_t read_body(void *context, uint64_t position, char *buffer, size_t room) {
    exchange *current = context;
    const httpd_reply *reply = &current->reply;
    const httpd_settings *settings = &current->running->settings;
    uint64_t left = (uint64_t)reply->size - position;
    size_t size = 0;
    error err = {.message = "a reply ended before its stated size"};
    if (reply->read &&
        reply->read(reply->read_context, buffer, left < room ? left : room, &size, &err) == OK &&
        size > 0)
        return (ssize_t)size;
    if (settings->log)
        settings->log(settings->context, err.message);
    return MHD_CONTENT_READER_END_WITH_ERROR;
}

/* The library closes the descriptor that it is given. */
static struct MHD_Response *respond_from_file(const httpd_reply *reply) {
    int copy = fcntl(*reply->file, F_DUPFD_CLOEXEC, 0);
    if (copy < 0)
        return NULL;
    struct MHD_Response *response =
        MHD_create_response_from_fd_at_offset64(reply->size, copy, reply->offset);
    if (!response)
        close(copy);
    return response;
}

/* `held` gets the size of all the parts, and the address of the largest to tell them by. */
static struct MHD_Response *respond_from_memory(arena *scope, const httpd_reply *reply,
                                                slice *held) {
    size_t count = reply->parts.count, size = 0;
    struct MHD_IoVec *parts = NEW_ARRAY(scope, struct MHD_IoVec, count + 1);
    if (!parts)
        return NULL;
    slice largest = {0};
    for (size_t i = 0; i < count; i++) {
        slice part = reply->parts.items[i];
        parts[i] = (struct MHD_IoVec){part.data, part.size};
        largest = part.size > largest.size ? part : largest;
        size += part.size;
    }
    char *joined = count > 1 && size <= JOINED_REPLY_BYTES ? arena_alloc(scope, size) : NULL;
    *held = (slice){largest.data, size};
    if (joined) {
        char *end = joined;
        for (size_t i = 0; i < count; i++)
            end = parts[i].iov_len ? mempcpy(end, parts[i].iov_base, parts[i].iov_len) : end;
        parts[0] = (struct MHD_IoVec){joined, size};
        count = 1;
    }
    return MHD_create_response_from_iovec(parts, (unsigned)count, NULL, NULL);
}

static struct MHD_Response *respond(exchange *current, slice *held) {
    const httpd_reply *reply = &current->reply;
    if (reply->file)
        return respond_from_file(reply);
    if (reply->parts.count > 0 || reply->size == 0)
        return respond_from_memory(&current->scope, reply, held);
    return MHD_create_response_from_callback(reply->size, reply->read ? STREAM_BUFFER_BYTES : 1,
                                             read_body, current, NULL);
}

static bool add_reply_header(struct MHD_Response *response, const char *name, const char *value) {
    return !value || MHD_add_response_header(response, name, value) == MHD_YES;
}

static enum MHD_Result send_reply(exchange *current, struct MHD_Connection *peer) {
    const httpd_reply *reply = &current->reply;
    slice held = {0};
    struct MHD_Response *response = reply->code ? respond(current, &held) : NULL;
    if (!response)
        return MHD_NO;
    bool whole =
        add_reply_header(response, "Content-Type", reply->content_type) &&
        add_reply_header(response, "Connection", current->running->stopping ? "close" : NULL);
    for (size_t i = 0; whole && i < reply->headers.count; i++)
        whole =
            add_reply_header(response, reply->headers.items[i].key, reply->headers.items[i].value);
    enter(current, PHASE_SENDING, held);
    enum MHD_Result queued = whole ? MHD_queue_response(peer, reply->code, response) : MHD_NO;
    MHD_destroy_response(response);
    return queued;
}

enum MHD_Result exchange_continue(void *context, struct MHD_Connection *peer, const char *url,
                                  const char *method, const char *http_version, const char *data,
                                  size_t *size, void **state) {
    (void)url, (void)http_version;
    const httpd_settings *settings = &((httpd *)context)->settings;
    exchange *current = *state;
    if (!current)
        return MHD_NO;
    httpd_request *request = &current->request;
    request->method = method;
    if (!current->has_headers && read_headers(current, peer))
        return MHD_YES;
    if (*size > 0) {
        buf_append(&current->body, data, *size);
        current->received += *size;
        *size = 0;
        return current->received <= most_received(current) ? MHD_YES : MHD_NO;
    }

    if (!enter(current, PHASE_HANDLING, (slice){0}))
        return MHD_NO;
    request->body_too_large = current->body.failure == ERR_LIMIT;
    request->body = buf_contents(request->body_too_large ? &(buf){0} : &current->body);
    if (current->out_of_memory || current->body.failure == ERR_MEMORY)
        current->reply.code = MHD_HTTP_INTERNAL_SERVER_ERROR;
    else
        settings->handle(settings->context, &current->scope, request, &current->reply);
    return send_reply(current, peer);
}
