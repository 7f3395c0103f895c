/* One signed GET to the gateway. Its refusal is passed on with the status that it had there. */
#include "table/gateway_client.h"

#include "auth/sigv4.h"
#include "base/url.h"

enum {
    LEAST_SECRET_BYTES = 16,
    MOST_REPLY_BYTES = 64 * 1024,
    PROBE_TIMEOUT_MS = 2000
};

status gateway_config_of(const client *from, gateway_config *out, error *err) {
    const pairs *section = config_values(&from->settings, "gateway", NULL);
    *out = (gateway_config){pairs_text(section, "listen", "127.0.0.1:8183"),
                            pairs_get(section, "access-key-id"),
                            pairs_get(section, "secret-access-key")};
    if (!out->access_key || !out->secret_key || strlen(out->secret_key) < LEAST_SECRET_BYTES)
        return FAIL(err, ERR_CONFIG,
                    "%s: [gateway] needs an access-key-id, and a secret-access-key of at least %d "
                    "characters",
                    from->settings.path, LEAST_SECRET_BYTES);
    SCRATCH(work);
    url_parts parts;
    const char *origin = text_format(&work, "http://%s", out->listen);
    TRY_ALLOC(origin, err);
    if (url_parse(&work, origin, &parts, err) != OK || !url_is_loopback(&parts) ||
        strpbrk(out->listen, "/?#"))
        return FAIL(err, ERR_CONFIG,
                    "%s: [gateway] listen must be a loopback address, such as 127.0.0.1:8183",
                    from->settings.path);
    return OK;
}

const char *gateway_cache_folder(arena *scope, const client *from) {
    return pairs_text(config_values(&from->settings, "gateway", NULL), "cache-dir",
                      text_format(scope, "%s/cache", from->state_dir));
}

bool gateway_refusal(const http_response *response, error *err) {
    SCRATCH(scope);
    json *body = NULL;
    if (json_parse(&scope, response->body, &body, err) != OK)
        body = NULL;
    const char *message = json_text(json_get(json_get(body, "error"), "message"));
    const json *code = json_get(json_get(body, "error"), "icefence-status");
    if (!message || !json_is(code, JSON_INTEGER) || code->integer <= OK ||
        code->integer > ERR_MEMORY)
        return false;
    error_set(err, (status)code->integer, "%s",
              message + strnlen(message, strlen(GATEWAY_MESSAGE_PREFIX)));
    return true;
}

status gateway_get(arena *scope, const gateway_config *gateway, const char *target, deadline due,
                   size_t reply_limit, http_response *response, error *err) {
    http_request request = {.method = "GET",
                            .url = text_format(scope, "http://%s%s", gateway->listen, target),
                            .reply_limit = reply_limit,
                            .due = due,
                            .repeatable = true};
    TRY_ALLOC(request.url, err);
    /* A signature, unlike a token, gives nothing away if another program has taken the port. */
    credentials key = {.access_key = gateway->access_key, .secret_key = gateway->secret_key};
    TRY(sigv4_sign(scope, &key, "us-east-1", "s3", &request, err));
    if (http_send(scope, &request, response, err) == OK)
        return OK;
    error_prefix(err, "the gateway on %s does not answer", gateway->listen);
    error_advise(err, "start it with `icefence serve`, or `systemctl start icefence-serve`");
    return err->code;
}

static status ask(arena *scope, const gateway_config *gateway, const char *target,
                  int64_t timeout_ms, slice *reply, error *err) {
    http_response response;
    TRY(gateway_get(scope, gateway, target, deadline_in(timeout_ms), MOST_REPLY_BYTES, &response,
                    err));
    *reply = response.body;
    if (response.code == 200)
        return OK;
    if (gateway_refusal(&response, err))
        return err->code;
    return FAIL(err, ERR_UNAVAILABLE, "what listens on %s is not an icefence gateway",
                gateway->listen);
}

status gateway_probe(const client *from, error *err) {
    SCRATCH(work);
    gateway_config gateway;
    slice reply;
    if (from->is_gateway)
        return OK;
    TRY(gateway_config_of(from, &gateway, err));
    return ask(&work, &gateway, GATEWAY_PROBE_ROUTE, PROBE_TIMEOUT_MS, &reply, err);
}

status gateway_url(arena *scope, const client *from, slice table, const query_identity *query,
                   const char **url, error *err) {
    gateway_config gateway;
    table_ref ref;
    catalog *owner = NULL;
    TRY(gateway_config_of(from, &gateway, err));
    TRY(table_ref_parse(scope, table, &ref, err));
    TRY(client_catalog(from, ref.catalog, &owner, err));

    buf address = buf_make(scope, MOST_REPLY_BYTES);
    buf_text(&address, GATEWAY_URL_ROUTE "?table=");
    url_encode(&address, table);
    if (query) {
        buf_text(&address, "&query-id=");
        url_encode(&address, query->id);
        buf_text(&address, "&query-start-ms=");
        buf_int(&address, query->start_ms);
    }
    const char *target = NULL;
    slice reply = {0};
    json *body = NULL;
    TRY(buf_finish(&address, "the request to the gateway", &target, err));
    TRY(ask(scope, &gateway, target, client_timeout_ms(from, owner) + GATEWAY_GRACE_MS, &reply,
            err));
    if (json_parse(scope, reply, &body, err) != OK || !(*url = json_text(json_get(body, "url"))))
        return FAIL(err, ERR_UNAVAILABLE, "what listens on %s is not an icefence gateway",
                    gateway.listen);
    return OK;
}
