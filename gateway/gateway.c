/* Admits a request and hands it to its route. Enforces G5 (Refusals arrive): every failure leaves
 * here with a status that ClickHouse shows at once. It would retry a 5xx for half a minute, and
 * take a 404 for a file or a table that may be skipped. */
#include "gateway/routes.h"

#include "base/trace.h"
#include "base/xml.h"

enum {
    DEFAULT_CACHE_MIB = 256,
    MOST_RECHECK_MS = 60 * 1000,
    /* Under the 30 s after which ClickHouse gives up on a request and sends it again. */
    DEFAULT_PLANNING_MS = 25 * 1000,
    REFUSED = 403,
    NO_SUCH_TABLE = 404
};

status gateway_open(arena *owner, client *from, byte_cache *bytes, gateway **out, error *err) {
    gateway *self = NEW(owner, gateway);
    TRY_ALLOC(self, err);
    *self = (gateway){.client = from, .bytes = bytes};
    TRY(gateway_config_of(from, &self->config, err));
    TRY(call_terms_of(from, &self->terms, err));
    from->is_gateway = true;
    const pairs *section = config_values(&from->settings, "gateway", NULL);
    size_t cap = (size_t)pairs_int(section, "metadata-cache-size", DEFAULT_CACHE_MIB * MIB);
    view_settings views = {.secret = self->config.secret_key,
                           .cache_bytes = cap / 8 * 5,
                           .recheck_ms = pairs_int(section, "recheck-ms", MOST_RECHECK_MS),
                           .planning_ms =
                               pairs_int(section, "planning-timeout-ms", DEFAULT_PLANNING_MS)};
    if (views.recheck_ms > MOST_RECHECK_MS || cap < MIB)
        return FAIL(err, ERR_CONFIG,
                    "%s: [gateway] needs a recheck-ms of at most %d, and a metadata-cache-size of "
                    "at least 1 MiB",
                    from->settings.path, MOST_RECHECK_MS);
    TRY_ALLOC((self->views = view_store_new(owner, from, &views)) &&
                  (self->footers = cache_new(owner, cap / 16 * 5)) &&
                  (self->queries = query_urls_new(owner, cap / 16)),
              err);
    *out = self;
    return OK;
}

status reply_with(arena *scope, const char *content_type, const buf *body, httpd_reply *reply,
                  error *err) {
    TRY(buf_check(body, "the reply", err));
    TRY_ALLOC(httpd_add_part(scope, reply, buf_contents(body)), err);
    reply->code = 200;
    reply->content_type = content_type;
    return OK;
}

static void write_s3_refusal(buf *out, const char *message) {
    buf_text(out, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
                  "<Error><Code>AccessDenied</Code><Message>");
    xml_write_text(out, message);
    buf_text(out, "</Message></Error>");
}

static void write_rest_refusal(buf *out, const char *message, int code, status cause) {
    json_writer to = {.out = out};
    json_begin_object(&to, NULL);
    json_begin_object(&to, "error");
    json_put_text(&to, "message", message);
    json_put_text(&to, "type",
                  code == NO_SUCH_TABLE ? "NoSuchTableException" : "ForbiddenException");
    json_put_int(&to, "code", code);
    json_put_int(&to, "icefence-status", cause);
    json_end_object(&to);
    json_end_object(&to);
}

static void refuse(arena *scope, bool as_s3, error *err, httpd_reply *reply) {
    TRACE("gateway", "refused: %s", err->message);
    int code = !as_s3 && err->code == ERR_NOT_FOUND ? NO_SUCH_TABLE : REFUSED;
    const char *message = text_format(scope, GATEWAY_MESSAGE_PREFIX "%s", err->message);
    buf body = buf_make(scope, MIB);
    if (message && as_s3)
        write_s3_refusal(&body, message);
    else if (message)
        write_rest_refusal(&body, message, code, err->code);
    *reply = (httpd_reply){0};
    (void)reply_with(scope, as_s3 ? "application/xml" : "application/json", &body, reply, err);
    reply->code = code;
}

static status route_probe(gateway *self, arena *scope, const gateway_request *request,
                          httpd_reply *reply, error *err) {
    (void)self;
    (void)request;
    buf body = buf_make(scope, KIB);
    buf_text(&body, "ok\n");
    return reply_with(scope, "text/plain", &body, reply, err);
}

void gateway_handle(void *context, arena *scope, const httpd_request *request, httpd_reply *reply) {
    gateway *self = context;
    __typeof__(route_s3) *route = route_s3;
    if (text_starts_with(request->path, REST_ROOT))
        route = route_rest;
    else if (text_equal(request->path, GATEWAY_URL_ROUTE))
        route = route_url;
    else if (text_equal(request->path, SHARED_CALL_ROUTE))
        route = route_call;
    else if (text_equal(request->path, GATEWAY_PROBE_ROUTE))
        route = route_probe;
    TRACE("gateway", "%s %s", request->method, request->path);
    error err = {0};
    gateway_request admitted;
    self->requests++;
    if (request_admit(scope, &self->config, request, &admitted, &err) == OK &&
        route(self, scope, &admitted, reply, &err) == OK)
        return;
    self->refusals++;
    refuse(scope, route == route_s3, &err, reply);
}

static void write_counter(buf *out, const char *name, const char *help, int64_t value) {
    buf_format(out, "# HELP %s %s\n# TYPE %s counter\n%s ", name, help, name, name);
    buf_int(out, value);
    buf_char(out, '\n');
}

void gateway_write_metrics(buf *out, gateway *self) {
    write_counter(out, "icefence_gateway_requests_total", "Requests to the gateway.",
                  self->requests);
    write_counter(out, "icefence_gateway_refusals_total", "Requests that it refused.",
                  self->refusals);
}
