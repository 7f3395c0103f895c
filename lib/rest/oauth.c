#include "rest/internal.h"

#include "base/url.h"

enum {
    LONGEST_EARLY_RENEWAL_MS = 5 * 60 * 1000,
    DEFAULT_LIFETIME_S = 3600
};

typedef struct {
    const char *text; /* first, for hide_secrets */
    deadline renew_at;
    deadline expires_at;
} access_token;

static status credential_form(arena *scope, const catalog *to, buf *form, const char **url,
                              error *err) {
    const char *credential = pairs_get(to->settings, "credential");
    const char *colon = strchr(credential, ':');
    url_add_parameter(form, "grant_type", "client_credentials");
    if (colon) {
        const char *id = slice_copy(scope, (slice){credential, (size_t)(colon - credential)});
        TRY_ALLOC(id, err);
        url_add_parameter(form, "client_id", id);
    }
    url_add_parameter(form, "client_secret", colon ? colon + 1 : credential);
    url_add_parameter(form, "scope", pairs_text(to->settings, "scope", "catalog"));
    static const char *const optional[] = {"audience", "resource"};
    for (size_t i = 0; i < COUNT_OF(optional); i++)
        if (pairs_get(to->settings, optional[i]))
            url_add_parameter(form, optional[i], pairs_get(to->settings, optional[i]));
    *url = pairs_text(to->settings, "oauth2-server-uri",
                      text_format(scope, "%s/v1/oauth/tokens", to->uri));
    return OK;
}

static status build_request(arena *scope, catalog *to, deadline due, http_request *request,
                            error *err) {
    buf form = buf_make(scope, 8 * MIB);
    const char *url = NULL;
    TRY((to->on_google ? google_login_form : credential_form)(scope, to, &form, &url, err));
    TRY(buf_check(&form, "the login form", err));

    *request = (http_request){.method = "POST",
                              .url = url,
                              .body = buf_contents(&form),
                              .reply_limit = MIB,
                              .due = due,
                              .tls = to->tls,
                              .repeatable = true};
    TRY_ALLOC(request->url && pairs_add(scope, &request->headers, "Content-Type",
                                        "application/x-www-form-urlencoded"),
              err);
    bool on_catalog = catalog_trusts(to, request->url);
    return on_catalog ? add_extra_headers(scope, to, NULL, &request->headers, err) : OK;
}

static status refuse(const catalog *to, int code, const json *body, error *err) {
    const char *name = json_text(json_get(body, "error"));
    const char *description = json_text(json_get(body, "error_description"));
    status result = code >= 500 || code == 429 ? ERR_UNAVAILABLE : ERR_DENIED;
    error_set(err, result, "HTTP %d %.60s %.300s", code, name ? name : "",
              description ? description : "");
    err->message[slice_trim(slice_of(err->message)).size] = '\0';
    error_advise(err, "check %s in [catalog.%s]",
                 to->on_google ? "gcp.auth.credentials-path"
                               : "credential, scope and oauth2-server-uri",
                 to->name);
    return result;
}

static status log_in(arena *kept, catalog *to, deadline due, access_token *token, error *err) {
    SCRATCH(scope);
    http_request request;
    http_response response;
    TRY(build_request(&scope, to, due, &request, err));
    deadline asked_at = deadline_in(0);
    TRY(http_send_retrying(&scope, &request, &response, err));
    json *body = NULL;
    status parsed = json_parse(&scope, response.body, &body, err);
    if (response.code != 200)
        return refuse(to, response.code, parsed == OK ? body : NULL, err);
    TRY(parsed);

    const char *text = NULL;
    pairs members = {0};
    TRY(json_get_text(body, "access_token", JSON_REQUIRED, &text, err));
    TRY(json_to_pairs(&scope, body, &members, err));
    TRY_ALLOC(token->text = text_copy(kept, text), err);
    int64_t seconds = pairs_int(&members, "expires_in", DEFAULT_LIFETIME_S);
    int64_t lifetime_ms = (seconds < 0 ? 0 : seconds < INT32_MAX ? seconds : INT32_MAX) * 1000;
    int64_t early_ms =
        lifetime_ms / 10 < LONGEST_EARLY_RENEWAL_MS ? lifetime_ms / 10 : LONGEST_EARLY_RENEWAL_MS;
    token->expires_at.at_us = asked_at.at_us + lifetime_ms * 1000;
    token->renew_at.at_us = token->expires_at.at_us - early_ms * 1000;
    return OK;
}

static status renew_if_needed(arena *scope, catalog *to, const char *rejected, deadline due,
                              const char **text, error *err) {
    const access_token *old = cache_get(to->remembered, slice_of("token"), scope);
    if (old && text_equal(old->text, rejected))
        old = NULL;
    if (old && deadline_left_ms(old->renew_at) > 0) {
        *text = old->text;
        return OK;
    }
    /* While the old token still works, a failing login must leave time to use it. */
    if (old && deadline_left_ms(old->expires_at) > 0)
        due = deadline_in(deadline_left_ms(due) / 2);
    SCRATCH(kept);
    access_token *fresh = NEW(&kept, access_token);
    TRY_ALLOC(fresh, err);
    status result = log_in(&kept, to, due, fresh, err);
    if (result != OK && old && deadline_left_ms(old->expires_at) > 0) {
        *text = old->text;
        return OK;
    }
    TRY_IN(result, err, "login failed");
    TRY_ALLOC(cache_put(to->remembered, slice_of("token"), &kept, fresh, scope), err);
    *text = fresh->text;
    return OK;
}

status oauth_token(arena *scope, catalog *to, const char *rejected, deadline due,
                   const char **token, error *err) {
    pthread_mutex_lock(&to->logging_in);
    status result = renew_if_needed(scope, to, rejected, due, token, err);
    pthread_mutex_unlock(&to->logging_in);
    return result;
}
