/* OAuth2: posts a form to a token endpoint and reads the token and its lifetime. The provider here
 * sends the client credentials of the `credential` key, as Iceberg's own clients do. */
#include "auth/oauth.h"

#include "base/os.h"
#include "base/url.h"
#include "json/json.h"

enum {
    DEFAULT_LIFETIME_S = 3600
};

static status explain_refusal(const token_request *asked, int code, const json *body, error *err) {
    const char *name = json_text(json_get(body, "error"));
    const char *description = json_text(json_get(body, "error_description"));
    error_set(err, cloud_refusal(code), "HTTP %d %.60s %.300s", code, name ? name : "",
              description ? description : "");
    err->message[slice_trim(slice_of(err->message)).size] = '\0';
    credentials_hide(err, asked->secret);
    error_advise(err, "%s", asked->advice);
    return err->code;
}

status oauth_read_token(arena *scope, const token_request *asked, const http_response *response,
                        credentials *out, int64_t *lifetime_ms, error *err) {
    SCRATCH(work);
    json *body = NULL;
    status parsed = json_parse(&work, response->body, &body, err);
    if (response->code != 200)
        return explain_refusal(asked, response->code, parsed == OK ? body : NULL, err);
    TRY(parsed);

    const char *token = NULL;
    pairs members = {0};
    TRY(json_get_text(body, "access_token", JSON_REQUIRED, &token, err));
    TRY(json_to_pairs(&work, body, &members, err));
    TRY_ALLOC(out->token = text_copy(scope, token), err);
    /* Azure's managed identities serve a token that they got earlier, and say when it ends. */
    int64_t ends_s = pairs_int(&members, "expires_on", 0);
    int64_t seconds = ends_s > 0 ? ends_s - os->wall_ms() / 1000 - 1
                                 : pairs_int(&members, "expires_in", DEFAULT_LIFETIME_S);
    *lifetime_ms = (seconds < 0 ? 0 : seconds < INT32_MAX ? seconds : INT32_MAX) * 1000;
    return OK;
}

status oauth_fetch_token(arena *scope, const login_options *login, const token_request *asked,
                         deadline due, credentials *out, int64_t *lifetime_ms, error *err) {
    SCRATCH(work);
    TRY(buf_check(&asked->form, "the login form", err));
    http_request request = {.method = "POST",
                            .url = asked->url,
                            .body = buf_contents(&asked->form),
                            .reply_limit = MIB,
                            .due = due,
                            .tls = login->tls,
                            .repeatable = true};
    TRY_ALLOC(
        pairs_add(&work, &request.headers, "Content-Type", "application/x-www-form-urlencoded"),
        err);
    if (login->add_headers)
        TRY(login->add_headers(&work, login->context, &request, err));
    http_response response;
    status sent = http_send_retrying(&work, &request, &response, err);
    if (sent == ERR_DENIED)
        error_advise(err, HTTP_TLS_ADVICE);
    TRY(sent);
    return oauth_read_token(scope, asked, &response, out, lifetime_ms, err);
}

static bool find_credential(credential_source *source) {
    return pairs_get(&source->settings, "credential") != NULL;
}

static status fetch_with_credential(arena *scope, const credential_source *source, deadline due,
                                    credentials *out, int64_t *lifetime_ms, error *err) {
    SCRATCH(work);
    const pairs *settings = &source->settings;
    token_request asked = {
        .url = pairs_text(settings, "oauth2-server-uri", source->login.default_url),
        .form = buf_make(&work, 8 * MIB),
        .advice = text_format(&work, "check credential, scope and oauth2-server-uri in [%s]",
                              source->login.section)};
    TRY_ALLOC(asked.advice, err);
    const char *credential = pairs_get(settings, "credential");
    const char *colon = strchr(credential, ':');
    url_add_parameter(&asked.form, "grant_type", "client_credentials");
    if (colon) {
        const char *id = slice_copy(&work, (slice){credential, (size_t)(colon - credential)});
        TRY_ALLOC(id, err);
        url_add_parameter(&asked.form, "client_id", id);
    }
    url_add_parameter(&asked.form, "client_secret", colon ? colon + 1 : credential);
    url_add_parameter(&asked.form, "scope", pairs_text(settings, "scope", "catalog"));
    static const char *const optional[] = {"audience", "resource"};
    for (size_t i = 0; i < COUNT_OF(optional); i++)
        if (pairs_get(settings, optional[i]))
            url_add_parameter(&asked.form, optional[i], pairs_get(settings, optional[i]));
    return oauth_fetch_token(scope, &source->login, &asked, due, out, lifetime_ms, err);
}

const credential_provider oauth2_provider = {"OAuth2", find_credential, fetch_with_credential};
