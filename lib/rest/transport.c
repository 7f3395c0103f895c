/* Sends a request to the catalog with its credentials. It retries what is safe to repeat, logs in
 * again once if the token is refused, and follows redirects.
 *
 * Enforces R7 (Confined) for catalog credentials: they follow no redirect to a host that the config
 * does not name. */
#include "rest/internal.h"

#include "auth/sigv4.h"
#include "base/digest.h"
#include "base/trace.h"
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

/* The configured headers may be secret, so only a trusted token endpoint gets them. */
static status add_login_headers(arena *scope, const void *context, http_request *request,
                                error *err) {
    const catalog *to = context;
    return catalog_trusts(to, request->url)
               ? add_headers_from(scope, to->settings, &request->headers, err)
               : OK;
}

static status set_up_tokens(arena *owner, catalog *made, error *err) {
    static const credential_provider *const google[] = {GOOGLE_TOKEN_PROVIDERS, NULL};
    static const credential_provider *const entra[] = {AZURE_TOKEN_PROVIDERS, NULL};
    static const credential_provider *const oauth2[] = {&oauth2_provider, NULL};
    const char *type = pairs_get(made->settings, "rest.auth.type");
    credential_source *tokens = &made->tokens;
    *tokens = (credential_source){.settings = *made->settings};
    credentials_find(tokens, text_equal(type, "google")  ? google
                             : text_equal(type, "entra") ? entra
                                                         : oauth2);
    if (!tokens->provider)
        return OK;
    tokens->login = (login_options){
        .section = text_format(owner, "catalog.%s", made->name),
        .default_url = text_format(owner, "%s/v1/oauth/tokens", made->uri),
        .scope = pairs_get(made->settings, "scope"),
        .tls = tokens->providers == entra ? (http_tls){.ca_file = made->tls.ca_file} : made->tls,
        .add_headers = add_login_headers,
        .context = made};
    tokens->cache = credential_cache_new(owner);
    TRY_ALLOC(tokens->login.section && tokens->login.default_url && tokens->cache, err);
    return OK;
}

status set_up_login(arena *owner, catalog *made, error *err) {
    static const credential_provider *const aws[] = {&aws_role_provider, AWS_KEY_PROVIDERS, NULL};
    static const credentials names = {.access_key = "rest.access-key-id",
                                      .secret_key = "rest.secret-access-key",
                                      .session_token = "rest.session-token"};
    if (made->signs) {
        made->signer = (credential_source){.settings = *made->settings,
                                           .property_names = &names,
                                           .login.tls.ca_file = made->tls.ca_file};
        credentials_find(&made->signer, aws);
        TRY_ALLOC(made->signer.cache = credential_cache_new(owner), err);
    }
    return set_up_tokens(owner, made, err);
}

static const char *basic_authorization(arena *scope, const pairs *settings) {
    const char *joined =
        text_format(scope, "%s:%s", pairs_text(settings, "rest.auth.basic.username", ""),
                    pairs_text(settings, "rest.auth.basic.password", ""));
    const char *encoded = joined ? base64_encode(scope, slice_of(joined)) : NULL;
    return encoded ? text_format(scope, "Basic %s", encoded) : NULL;
}

/* The credentials of one request from one source, if they can be fetched again. */
typedef struct {
    const credentials *sent;
    const credentials *rejected;
} login_try;

typedef struct {
    catalog *to;
    const pairs *merged;
    const char *table_token;
    login_try token;
    login_try keys;
} login_state;

static status sign(arena *scope, login_state *with, const pairs *properties, http_request *request,
                   error *err) {
    const credential_source *signer = &with->to->signer;
    const credentials *keys = NULL;
    TRY(credentials_get(scope, signer, with->keys.rejected, request->due, &keys, err));
    if (!keys->access_key || !keys->secret_key)
        return FAIL(err, ERR_CONFIG,
                    "SigV4 needs rest.access-key-id and rest.secret-access-key, or "
                    "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
    with->keys.sent = signer->provider->fetch ? keys : NULL;
    const char *region = aws_region_or_default(pairs_get(properties, "rest.signing-region"));
    return sigv4_sign(scope, keys, region,
                      pairs_text(properties, "rest.signing-name", "execute-api"), request, err);
}

/* Whether the reply calls for one more try, with new credentials. */
static bool log_in_again(login_state *with, const http_response *response) {
    /* AWS answers expired keys with 403, and names the reason in a header. */
    const char *reason = pairs_get_any_case(&response->headers, "x-amzn-ErrorType");
    bool keys_expired = response->code == 403 && reason && text_starts_with(reason, "ExpiredToken");
    login_try *refused = keys_expired                                     ? &with->keys
                         : response->code == 401 || response->code == 419 ? &with->token
                                                                          : NULL;
    if (!refused || !refused->sent || refused->rejected)
        return false;
    refused->rejected = refused->sent;
    return true;
}

static status authorize(arena *scope, login_state *with, http_request *request, error *err) {
    const pairs *settings = with->to->settings;
    const pairs *properties = with->merged ? with->merged : settings;
    const char *type = pairs_get(settings, "rest.auth.type");
    const char *bearer = pairs_get(properties, "token"), *value = NULL;
    if (text_equal(type, "none"))
        return OK;
    if (text_equal(type, "basic")) {
        TRY_ALLOC(value = basic_authorization(scope, settings), err);
    } else {
        if (with->table_token) {
            bearer = with->table_token;
        } else if (with->to->tokens.provider) {
            TRY(credentials_get(scope, &with->to->tokens, with->token.rejected, request->due,
                                &with->token.sent, err));
            bearer = with->token.sent->token;
        }
        if (bearer)
            TRY_ALLOC(value = text_format(scope, "Bearer %s", bearer), err);
    }
    const char *header = with->to->signs ? "Original-Authorization" : "Authorization";
    if (value && !pairs_get_any_case(&request->headers, header))
        TRY_ALLOC(pairs_add(scope, &request->headers, header, value), err);
    return with->to->signs ? sign(scope, with, properties, request, err) : OK;
}

static status prepare(arena *scope, login_state *with, const http_request *plain,
                      http_request *request, error *err) {
    *request = *plain;
    request->headers = (pairs){0};
    TRY_ALLOC(pairs_merge(scope, &request->headers, &plain->headers), err);
    TRY(add_headers_from(scope, with->merged ? with->merged : with->to->settings, &request->headers,
                         err));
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

static status exchange(arena *scope, login_state with, http_request plain, http_response *response,
                       error *err) {
    SCRATCH(work);
    bool sent = false; /* by any try: a proxy may have repeated one that was then refused */
    for (int retries = 0, hops = 0;;) {
        http_request request;
        *response = (http_response){.sent = sent};
        TRY(prepare(&work, &with, &plain, &request, err));
        status result = http_send(scope, &request, response, err);
        sent = response->sent |= sent;
        if (result == ERR_DENIED)
            error_advise(err, HTTP_TLS_ADVICE);
        if (plain.repeatable && http_wait_to_retry(result, response, retries++, plain.due))
            continue;
        TRY(result);
        const char *target = redirect_target(&plain, response);
        if (target) {
            TRY(follow(&work, with.to, target, ++hops, &plain, err));
            TRACE("catalog", "following the redirect");
        } else if (log_in_again(&with, response)) {
            TRACE("catalog", "the token was refused; logging in again");
        } else {
            return OK;
        }
    }
}

status send_authenticated(arena *scope, catalog *to, const pairs *merged, const char *table_token,
                          const http_request *request, http_response *response, error *err) {
    login_state with = {.to = to, .merged = merged, .table_token = table_token};
    status result = exchange(scope, with, *request, response, err);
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
    return result;
}
