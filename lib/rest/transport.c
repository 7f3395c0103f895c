/* Enforces R7 (Confined) for catalog credentials: they follow no redirect to a host that the config
 * does not name. */
#include "rest/internal.h"

#include "base/digest.h"
#include "base/sigv4.h"
#include "base/url.h"

enum {
    MOST_REDIRECTS = 5
};

static status add_headers_from(arena *scope, const pairs *properties, pairs *headers, error *err) {
    /* Going backwards lets a later spelling of a name win over an earlier one. */
    for (size_t i = properties->count; i-- > 0;) {
        const pair *property = &properties->items[i];
        if (!text_starts_with(property->key, "header."))
            continue;
        const char *name = property->key + strlen("header.");
        if (!pairs_get_any_case(headers, name))
            TRY_ALLOC(pairs_add(scope, headers, name, property->value), err);
    }
    return OK;
}

status add_extra_headers(arena *scope, const catalog *to, const pairs *offered, pairs *headers,
                         error *err) {
    return add_headers_from(scope, offered ? offered : to->settings, headers, err);
}

static const char *basic_authorization(arena *scope, const pairs *settings) {
    const char *joined =
        text_format(scope, "%s:%s", pairs_text(settings, "rest.auth.basic.username", ""),
                    pairs_text(settings, "rest.auth.basic.password", ""));
    const char *encoded = joined ? base64_encode(scope, slice_of(joined)) : NULL;
    return encoded ? text_format(scope, "Basic %s", encoded) : NULL;
}

static status sign(arena *scope, const catalog *to, const pairs *properties, http_request *request,
                   error *err) {
    const pairs *settings = to->settings;
    aws_identity identity = {
        pairs_get(settings, "rest.access-key-id"), pairs_get(settings, "rest.secret-access-key"),
        pairs_get(settings, "rest.session-token"), pairs_get(properties, "rest.signing-region")};
    aws_identity_complete(&identity);
    if (!identity.access_key || !identity.secret_key)
        return FAIL(err, ERR_CONFIG,
                    "SigV4 needs rest.access-key-id and rest.secret-access-key, or "
                    "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
    return sigv4_sign(scope, &identity, pairs_text(properties, "rest.signing-name", "execute-api"),
                      request, err);
}

typedef struct {
    catalog *to;
    const pairs *offered;
    const char *token;    /* the one last sent, if it came from a login */
    const char *rejected; /* the one that was refused */
} credentials;

static status authorize(arena *scope, credentials *with, http_request *request, error *err) {
    const pairs *settings = with->to->settings;
    const pairs *properties = with->offered ? with->offered : settings;
    const char *type = pairs_get(settings, "rest.auth.type");
    const char *bearer = pairs_get(properties, "token"), *value = NULL;
    if (text_equal(type, "none"))
        return OK;
    if (text_equal(type, "basic")) {
        TRY_ALLOC(value = basic_authorization(scope, settings), err);
    } else {
        if (with->to->on_google || pairs_get(settings, "credential")) {
            TRY(oauth_token(scope, with->to, with->rejected, request->due, &with->token, err));
            bearer = with->token;
        }
        if (bearer)
            TRY_ALLOC(value = text_format(scope, "Bearer %s", bearer), err);
    }
    const char *header = with->to->signs ? "Original-Authorization" : "Authorization";
    if (value && !pairs_get_any_case(&request->headers, header))
        TRY_ALLOC(pairs_add(scope, &request->headers, header, value), err);
    return with->to->signs ? sign(scope, with->to, properties, request, err) : OK;
}

static status prepare(arena *scope, credentials *with, const http_request *plain,
                      http_request *request, error *err) {
    *request = *plain;
    request->headers = (pairs){0};
    TRY_ALLOC(pairs_merge(scope, &request->headers, &plain->headers), err);
    TRY(add_extra_headers(scope, with->to, with->offered, &request->headers, err));
    return authorize(scope, with, request, err);
}

static const char *redirect_target(const http_request *request, const http_response *response) {
    int code = response->code;
    bool is_read = text_equal(request->method, "GET") || text_equal(request->method, "HEAD");
    bool follow = code == 307 || code == 308 || (is_read && code >= 301 && code <= 303);
    return follow ? pairs_get_any_case(&response->headers, "Location") : NULL;
}

static status follow(arena *scope, const catalog *to, const char *target, int hops,
                     http_request *request, error *err) {
    url_parts parts;
    if (hops > MOST_REDIRECTS)
        return FAIL(err, ERR_UNAVAILABLE, "it redirects more than %d times", MOST_REDIRECTS);
    TRY(url_resolve(scope, request->url, target, &request->url, err));
    TRY_IN(url_parse(scope, request->url, &parts, err), err, "a redirect");
    if (!catalog_trusts(to, request->url))
        return FAIL(err, ERR_DENIED,
                    "it redirects to another host, %s, which was not followed; correct uri, or add "
                    "that host to trusted-hosts",
                    parts.origin);
    return OK;
}

static status exchange(arena *scope, catalog *to, const pairs *offered, http_request plain,
                       http_response *response, error *err) {
    SCRATCH(work);
    credentials with = {to, offered, NULL, NULL};
    for (int retries = 0, hops = 0;;) {
        http_request request;
        *response = (http_response){0};
        TRY(prepare(&work, &with, &plain, &request, err));
        status result = http_send(scope, &request, response, err);
        if (plain.repeatable && http_wait_to_retry(result, response, retries++, plain.due))
            continue;
        TRY(result);
        const char *target = redirect_target(&plain, response);
        bool unauthorized = response->code == 401 || response->code == 419;
        if (target)
            TRY(follow(&work, to, target, ++hops, &plain, err));
        else if (unauthorized && with.token && !with.rejected)
            with.rejected = with.token;
        else
            return OK;
    }
}

status send_authenticated(arena *scope, catalog *to, const pairs *offered,
                          const http_request *request, http_response *response, error *err) {
    status result = exchange(scope, to, offered, *request, response, err);
    if (result == OK)
        return OK;
    hide_secrets(to, err);
    error_prefix(err, "catalog '%s' at %s", to->name, to->uri);
    if (result == ERR_TIMEOUT)
        error_advise(err, "check that the catalog is healthy, or raise timeout-ms");
    else if (result == ERR_LIMIT)
        error_advise(err, "raise max-reply-size if that is expected");
    else if (result == ERR_UNAVAILABLE)
        error_advise(err, "check that the catalog is reachable and that uri is right");
    else if (result == ERR_DENIED && strstr(err->message, "TLS"))
        error_advise(err, "if it has a private authority, name its certificate in ssl.cabundle");
    return result;
}
