/* The catalog's reply parts go to the listener as they are, so cached metadata is not copied. */
#include "server/program/http.h"

#include "server/call.h"

static server_request request_of(const httpd_request *request) {
    return (server_request){request->method, request->path, request->query, request->headers,
                            request->body};
}

static size_t body_limit(void *catalog, const httpd_request *request) {
    /* A small body is not worth checking the token twice for. */
    if (!pairs_get_any_case(&request->headers, "Transfer-Encoding")) {
        int64_t announced = INT64_MAX;
        slice_to_int64(slice_of(pairs_get_any_case(&request->headers, "Content-Length")),
                       &announced);
        if (announced <= SERVER_MOST_ANONYMOUS_BODY_BYTES)
            return SERVER_MOST_ANONYMOUS_BODY_BYTES;
    }
    server_request asked = request_of(request);
    return server_body_limit(catalog, &asked);
}

static void answer(server *catalog, arena *scope, const httpd_request *request,
                   server_reply *reply) {
    server_request asked = request_of(request);
    /* If a body broke a stranger's limit, the refusal to give is that of the token. */
    if (!request->body_too_large || request->body_limit < SERVER_MOST_BODY_BYTES)
        server_handle(catalog, scope, &asked, reply);
    if (request->body_too_large && reply->code != 401 && reply->code != 403) {
        error err;
        buf_check(&(buf){.limit = request->body_limit, .failure = ERR_LIMIT}, "the body", &err);
        server_error_reply(scope, 413, "BadRequestException", err.message, reply);
    }
}

static void handle(void *catalog, arena *scope, const httpd_request *request, httpd_reply *out) {
    server_reply reply = {0};
    answer(catalog, scope, request, &reply);
    const pair headers[] = {{"ETag", reply.etag},
                            {"WWW-Authenticate", reply.code == 401 ? "Bearer" : NULL},
                            {"Cache-Control", reply.code == 200 ? "no-store" : NULL}};
    for (size_t i = 0; i < COUNT_OF(headers); i++)
        if (headers[i].value && !pairs_add(scope, &out->headers, headers[i].key, headers[i].value))
            return;
    for (size_t i = 0; i < reply.part_count; i++)
        if (!httpd_add_part(scope, out, reply.parts[i]))
            return;
    out->content_type = reply.content_type;
    out->code = reply.code;
}

static void log_problem(void *catalog, const char *problem) {
    server_log(catalog, "http", problem);
}

status server_listen(arena *owner, server *catalog, const server_options *options, httpd **out,
                     error *err) {
    httpd_settings settings = {.address = options->address,
                               .tls_cert = options->tls_cert,
                               .tls_key = options->tls_key,
                               .context = catalog,
                               .handle = handle,
                               .body_limit = body_limit,
                               .log = log_problem,
                               .most_body_bytes = SERVER_MOST_BODY_BYTES,
                               .most_connections = (size_t)options->max_connections,
                               .idle_timeout_ms = options->idle_timeout_s * 1000};
    return httpd_start(owner, &settings, out, err);
}
