/* The HTTP transport, on libcurl. A request borrows a handle from the pool (handle_pool.h), sets it
 * up, and turns libcurl's outcome into a response or an error. */
#include "base/os.h"
#include "base/url.h"
#include "net/handle_pool.h"

#include <stdlib.h>
#include <strings.h>

enum {
    BUFFER_BYTES = 64 * 1024,
    STREAM_BUFFER_BYTES = 256 * 1024,
    MOST_HEADER_BYTES = 256 * 1024
};

typedef struct {
    arena *scope;
    const http_request *request;
    http_response *response;
    buf body;
    size_t header_bytes;
    bool resend_stopped;
    CURL *handle;
    int64_t body_offset;   /* how much of a streamed body has been sent */
    status stream_failure; /* of the sink or the source, whose message is in `err` */
    error *err;
} exchange;

/* Whether the reply's body goes to the caller's sink. */
static bool streams_reply(const exchange *call) {
    return call->request->reply_sink && call->response->code / 100 == 2;
}

static size_t on_body_wanted(char *into, size_t unit, size_t room, void *context) {
    (void)unit;
    exchange *call = context;
    const byte_source *body = call->request->streamed_body;
    uint64_t left = (uint64_t)(body->size - call->body_offset);
    size_t size = left < room ? (size_t)left : room;
    call->stream_failure = body->read(body->context, call->body_offset, into, size, call->err);
    call->body_offset += (int64_t)size;
    return call->stream_failure == OK ? size : CURL_READFUNC_ABORT;
}

/* libcurl starts the body again if a kept-alive connection turns out to be dead. */
static int on_rewind(void *context, curl_off_t offset, int origin) {
    (void)origin; /* always the start */
    ((exchange *)context)->body_offset = offset;
    return CURL_SEEKFUNC_OK;
}

static size_t on_body(const char *data, size_t unit, size_t size, void *context) {
    (void)unit;
    exchange *call = context;
    if (streams_reply(call)) {
        const byte_sink *sink = call->request->reply_sink;
        call->stream_failure = sink->write(sink->context, (slice){data, size}, call->err);
        return call->stream_failure == OK ? size : 0;
    }
    buf_append(&call->body, data, size);
    return call->body.failure == OK ? size : 0;
}

static size_t on_header(const char *line, size_t unit, size_t size, void *context) {
    (void)unit;
    exchange *call = context;
    const char *colon = memchr(line, ':', size);
    if ((call->header_bytes += size) > MOST_HEADER_BYTES)
        return 0;
    if (size > 5 && memcmp(line, "HTTP/", 5) == 0) {
        call->response->headers.count = 0; /* those of a proxy's or an interim reply */
        long code = 0;
        if (call->request->reply_sink &&
            curl_easy_getinfo(call->handle, CURLINFO_RESPONSE_CODE, &code) == CURLE_OK)
            call->response->code = (int)code;
        return size;
    }
    if (!colon)
        return size;
    slice value = slice_trim((slice){colon + 1, size - (size_t)(colon + 1 - line)});
    const char *name = slice_copy(call->scope, (slice){line, (size_t)(colon - line)});
    if (!pairs_add(call->scope, &call->response->headers, name, slice_copy(call->scope, value))) {
        call->body.failure = ERR_MEMORY;
        return 0;
    }
    /* Sizing the body up front saves copies, and refuses an oversized one before it is sent. */
    int64_t length = 0;
    if (strcasecmp(name, "Content-Length") == 0 && !text_equal(call->request->method, "HEAD") &&
        !streams_reply(call) && slice_to_int64(value, &length) && length > 0)
        buf_reserve(&call->body, (size_t)length);
    return call->body.failure == OK ? size : 0;
}

/* libcurl silently resends any request whose kept-alive connection dies before the reply. A commit
 * would then be refused because of its own first copy, and look like a lost race. */
static int on_connected(void *context, const char *remote, const char *local, int remote_port,
                        int local_port) {
    (void)remote, (void)local, (void)remote_port, (void)local_port;
    exchange *call = context;
    call->resend_stopped = call->response->sent && !call->request->repeatable;
    call->response->sent = true;
    return call->resend_stopped ? CURL_PREREQFUNC_ABORT : CURL_PREREQFUNC_OK;
}

static bool add_line(arena *work, struct curl_slist **lines, const char *name, const char *joint,
                     const char *value) {
    struct curl_slist *line = NEW(work, struct curl_slist);
    buf text = buf_make(work, SIZE_MAX / 4);
    buf_text(&text, name);
    buf_text(&text, joint);
    buf_text(&text, value);
    if (!line || text.failure != OK)
        return false;
    *line = (struct curl_slist){text.data, *lines};
    *lines = line;
    return true;
}

static status set_request(arena *work, CURL *handle, const http_request *request, error *err) {
    struct curl_slist *lines = NULL;
    for (size_t i = request->headers.count; i-- > 0;) {
        const pair *header = &request->headers.items[i];
        TRY_ALLOC(add_line(work, &lines, header->key, *header->value ? ": " : ";", header->value),
                  err);
    }
    bool has_body = request->body.size > 0 || text_equal(request->method, "POST") ||
                    text_equal(request->method, "PUT");
    if (has_body) {
        TRY_ALLOC(add_line(work, &lines, "Expect", ":", ""), err);
        if (!pairs_get_any_case(&request->headers, "Content-Type"))
            TRY_ALLOC(add_line(work, &lines, "Content-Type", ":", ""), err);
    }
    if (request->streamed_body) {
        curl_easy_setopt(handle, CURLOPT_UPLOAD, 1L);
        curl_easy_setopt(handle, CURLOPT_INFILESIZE_LARGE,
                         (curl_off_t)request->streamed_body->size);
        curl_easy_setopt(handle, CURLOPT_UPLOAD_BUFFERSIZE, (long)STREAM_BUFFER_BYTES);
    } else if (has_body) {
        curl_easy_setopt(handle, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body.size);
        curl_easy_setopt(handle, CURLOPT_POSTFIELDS, request->body.size ? request->body.data : "");
    }
    curl_easy_setopt(handle, CURLOPT_HTTPHEADER, lines);
    curl_easy_setopt(handle, CURLOPT_NOBODY, (long)text_equal(request->method, "HEAD"));
    TRY_ALLOC(curl_easy_setopt(handle, CURLOPT_CUSTOMREQUEST, request->method) == CURLE_OK, err);
    TRY_ALLOC(curl_easy_setopt(handle, CURLOPT_URL, request->url) == CURLE_OK, err);
    return OK;
}

/* A proxy from http_proxy or all_proxy would take loopback for its own, and see our keys. */
static bool goes_direct(const char *url) {
    SCRATCH(scope);
    url_parts parts;
    error ignored;
    return url_parse(&scope, url, &parts, &ignored) == OK &&
           (url_is_loopback(&parts) || text_ends_with(parts.host, ".localhost"));
}

static bool environment_has_proxy(void) {
    return getenv("http_proxy") || getenv("https_proxy") || getenv("HTTPS_PROXY") ||
           getenv("all_proxy") || getenv("ALL_PROXY");
}

static status set_transport(CURL *handle, const http_request *request, error *err) {
    int64_t left = deadline_left_ms(request->due);
    curl_easy_setopt(handle, CURLOPT_TIMEOUT_MS,
                     (long)(left < 1           ? 1
                            : left < INT32_MAX ? left
                                               : INT32_MAX));
    /* An endpoint may come from a catalog's reply. */
    TRY_ALLOC(curl_easy_setopt(handle, CURLOPT_PROTOCOLS_STR, "http,https") == CURLE_OK, err);
    if (request->direct || (environment_has_proxy() && goes_direct(request->url)))
        TRY_ALLOC(curl_easy_setopt(handle, CURLOPT_PROXY, "") == CURLE_OK, err);
    curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(handle, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(handle, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(handle, CURLOPT_BUFFERSIZE,
                     (long)(request->reply_sink ? STREAM_BUFFER_BYTES : BUFFER_BYTES));
    curl_easy_setopt(handle, CURLOPT_USERAGENT, "icefence");
    if (request->accept_compressed)
        curl_easy_setopt(handle, CURLOPT_ACCEPT_ENCODING, "");
    const http_tls *tls = &request->tls;
    if (tls->ca_file)
        TRY_ALLOC(curl_easy_setopt(handle, CURLOPT_CAINFO, tls->ca_file) == CURLE_OK, err);
    if (tls->cert_file) {
        TRY_ALLOC(curl_easy_setopt(handle, CURLOPT_SSLCERT, tls->cert_file) == CURLE_OK, err);
        TRY_ALLOC(curl_easy_setopt(handle, CURLOPT_SSLKEY, tls->key_file) == CURLE_OK, err);
    }
    if (tls->insecure) {
        curl_easy_setopt(handle, CURLOPT_SSL_VERIFYPEER, 0L);
        curl_easy_setopt(handle, CURLOPT_SSL_VERIFYHOST, 0L);
    }
    return OK;
}

static status explain(const exchange *call, CURLcode code, const char *detail, error *err) {
    TRY(call->stream_failure);
    TRY(buf_check(&call->body, "the reply", err));
    TRY_ALLOC(code != CURLE_OUT_OF_MEMORY, err);
    if (call->header_bytes > MOST_HEADER_BYTES)
        return FAIL(err, ERR_LIMIT, "the reply's headers are over %d bytes", MOST_HEADER_BYTES);
    if (call->resend_stopped)
        return FAIL(err, ERR_UNAVAILABLE, "the connection closed before the reply");
    const char *reason = *detail ? detail : curl_easy_strerror(code);
    switch (code) {
    case CURLE_OPERATION_TIMEDOUT:
        return FAIL(err, ERR_TIMEOUT, "timed out: no %s before the deadline",
                    call->response->sent ? "complete reply" : "connection");
    case CURLE_UNSUPPORTED_PROTOCOL:
        if (call->response->sent) /* the reply was not HTTP */
            return FAIL(err, ERR_UNAVAILABLE, "%s", reason);
        return FAIL(err, ERR_INVALID, "the address is neither http nor https");
    case CURLE_SSL_CONNECT_ERROR:
        return FAIL(err, ERR_UNAVAILABLE, "%s; check that the server speaks https, not http",
                    reason);
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
    case CURLE_SSL_CERTPROBLEM:
        return FAIL(err, ERR_DENIED, "TLS certificate check failed: %s", reason);
    default:
        return FAIL(err, ERR_UNAVAILABLE, "%s", reason);
    }
}

status http_curl_exchange(arena *scope, const http_request *request, http_response *response,
                          error *err) {
    char detail[CURL_ERROR_SIZE] = "";
    SCRATCH(work);
    CURL *handle = NULL;
    TRY(handle_borrow(&work, request, &handle, err));
    exchange call = {.scope = scope,
                     .request = request,
                     .response = response,
                     .body = buf_make(scope, request->reply_limit),
                     .handle = handle,
                     .err = err};
    TRY(set_request(&work, handle, request, err));
    TRY(set_transport(handle, request, err));
    curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, detail);
    curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(handle, CURLOPT_WRITEDATA, &call);
    curl_easy_setopt(handle, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(handle, CURLOPT_HEADERDATA, &call);
    curl_easy_setopt(handle, CURLOPT_PREREQFUNCTION, on_connected);
    curl_easy_setopt(handle, CURLOPT_PREREQDATA, &call);
    if (request->streamed_body) {
        curl_easy_setopt(handle, CURLOPT_READFUNCTION, on_body_wanted);
        curl_easy_setopt(handle, CURLOPT_READDATA, &call);
        curl_easy_setopt(handle, CURLOPT_SEEKFUNCTION, on_rewind);
        curl_easy_setopt(handle, CURLOPT_SEEKDATA, &call);
    }

    CURLcode code = curl_easy_perform(handle);
    if (code != CURLE_OK)
        return explain(&call, code, detail, err);
    long http_code = 0;
    curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &http_code);
    response->code = (int)http_code;
    response->body = buf_contents(&call.body);
    return OK;
}
