/* One signed GET to the gateway. Its refusal is passed on with the status that it had there. */
#include "table/gateway_client.h"

#include "auth/sigv4.h"
#include "base/url.h"

enum {
    LEAST_SECRET_BYTES = 16,
    MOST_REPLY_BYTES = 64 * 1024,
    PROBE_TIMEOUT_MS = 2000,
    /* Lets the gateway's own message about a silent catalog arrive first. */
    GRACE_MS = 500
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

static status read_refusal(arena *scope, const gateway_config *gateway,
                           const http_response *response, error *err) {
    json *body = NULL;
    if (json_parse(scope, response->body, &body, err) != OK)
        body = NULL;
    const char *message = json_text(json_get(json_get(body, "error"), "message"));
    const json *code = json_get(json_get(body, "error"), "icefence-status");
    if (!message || !json_is(code, JSON_INTEGER) || code->integer <= OK ||
        code->integer > ERR_MEMORY)
        return FAIL(err, ERR_UNAVAILABLE, "what listens on %s is not an icefence gateway",
                    gateway->listen);
    return FAIL(err, (status)code->integer, "%s",
                message + strnlen(message, strlen(GATEWAY_MESSAGE_PREFIX)));
}

static status ask(arena *scope, const gateway_config *gateway, const char *url, int64_t timeout_ms,
                  slice *reply, error *err) {
    TRY_ALLOC(url, err);
    http_request request = {.method = "GET",
                            .url = url,
                            .reply_limit = MOST_REPLY_BYTES,
                            .due = deadline_in(timeout_ms),
                            .repeatable = true};
    /* A signature, unlike a token, gives nothing away if another program has taken the port. */
    credentials key = {.access_key = gateway->access_key, .secret_key = gateway->secret_key};
    TRY(sigv4_sign(scope, &key, "us-east-1", "s3", &request, err));
    http_response response;
    if (http_send(scope, &request, &response, err) != OK) {
        error_prefix(err, "the gateway on %s does not answer", gateway->listen);
        error_advise(err, "start it with `icefence serve`");
        return err->code;
    }
    *reply = response.body;
    return response.code == 200 ? OK : read_refusal(scope, gateway, &response, err);
}

status gateway_probe(const client *from, error *err) {
    SCRATCH(work);
    gateway_config gateway;
    slice reply;
    TRY(gateway_config_of(from, &gateway, err));
    return ask(&work, &gateway, text_format(&work, "http://%s" GATEWAY_PROBE_ROUTE, gateway.listen),
               PROBE_TIMEOUT_MS, &reply, err);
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
    buf_format(&address, "http://%s" GATEWAY_URL_ROUTE "?table=", gateway.listen);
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
    TRY(ask(scope, &gateway, target, client_timeout_ms(from, owner) + GRACE_MS, &reply, err));
    if (json_parse(scope, reply, &body, err) != OK || !(*url = json_text(json_get(body, "url"))))
        return FAIL(err, ERR_UNAVAILABLE, "what listens on %s is not an icefence gateway",
                    gateway.listen);
    return OK;
}
