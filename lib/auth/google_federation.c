/* Google's workload identity federation. The credentials file says where another identity provider
 * leaves its token: in a file, or at a URL. Google's STS exchanges that for an access token, which
 * may in turn buy a service account's. */
#include "auth/google.h"

#include "base/url.h"

static status download_token(arena *scope, const credential_source *source, const json *place,
                             const char *url, deadline due, const char **text, error *err) {
    url_parts parts;
    TRY(url_parse(scope, url, &parts, err));
    /* Over plain HTTP this is a service of the machine, such as Azure's. */
    http_request request = parts.secure ? cloud_request(source, "GET", url, due)
                                        : metadata_request(source, "GET", url, due);
    http_response response;
    TRY(json_to_pairs(scope, json_get(place, "headers"), &request.headers, err));
    TRY_IN(http_send_retrying(scope, &request, &response, err), err, "%s", parts.origin);
    if (response.code != 200)
        return FAIL(err, cloud_refusal(response.code),
                    "%s answered HTTP %d; check the file's credential_source", parts.origin,
                    response.code);
    TRY_ALLOC(*text = slice_copy(scope, slice_trim(response.body)), err);
    return OK;
}

static status read_subject_token(arena *scope, const credential_source *source, const json *place,
                                 deadline due, const char **token, error *err) {
    const char *path = json_text(json_get(place, "file")), *url = json_text(json_get(place, "url"));
    if ((!path && !url) || json_get(place, "environment_id"))
        return FAIL(err, ERR_CONFIG,
                    "its credential_source is not supported; use a token file or a token URL");
    TRY(path ? cloud_read_token(scope, path, token, err)
             : download_token(scope, source, place, url, due, token, err));
    const json *format = json_get(place, "format");
    if (!text_equal(json_text(json_get(format, "type")), "json"))
        return OK;
    const char *member = NULL;
    json *document = NULL;
    TRY(json_get_text(format, "subject_token_field_name", JSON_REQUIRED, &member, err));
    TRY_IN(json_parse(scope, slice_of(*token), &document, err), err, "its credential_source");
    return json_get_text(document, member, JSON_REQUIRED, token, err);
}

static status write_exchange(arena *scope, const json *file, const char *scopes,
                             token_request *asked, error *err) {
    static const char *const members[] = {"audience", "subject_token_type"};
    buf *form = &asked->form;
    url_add_parameter(form, "grant_type", "urn:ietf:params:oauth:grant-type:token-exchange");
    url_add_parameter(form, "requested_token_type",
                      "urn:ietf:params:oauth:token-type:access_token");
    url_add_parameter(form, "scope", scopes);
    url_add_parameter(form, "subject_token", asked->secret);
    for (size_t i = 0; i < COUNT_OF(members); i++) {
        const char *value = NULL;
        TRY(json_get_text(file, members[i], JSON_REQUIRED, &value, err));
        url_add_parameter(form, members[i], value);
    }
    const json *project = json_get(file, "workforce_pool_user_project");
    if (!project)
        return OK;
    buf options = buf_make(scope, MIB);
    buf_text(&options, "{\"userProject\":");
    json_write(&options, project);
    buf_char(&options, '}');
    url_add_parameter(form, "options", buf_contents(&options).data);
    return buf_check(&options, "the project", err);
}

static status write_impersonation(arena *scope, const json *file, const char *scopes, buf *body,
                                  error *err) {
    text_list each = {0};
    int64_t seconds = 3600;
    TRY_ALLOC(text_split(scope, scopes, ' ', &each), err);
    TRY(json_get_int64(json_get(file, "service_account_impersonation"), "token_lifetime_seconds",
                       JSON_OPTIONAL, &seconds, err));
    json *root = json_new(scope, JSON_OBJECT), *list = json_new(scope, JSON_ARRAY);
    const char *lifetime = text_format(scope, "%llds", (long long)seconds);
    TRY_ALLOC(lifetime && json_set(root, "scope", list) &&
                  json_set(root, "lifetime", json_new_text(scope, lifetime)),
              err);
    for (size_t i = 0; i < each.count; i++)
        TRY_ALLOC(json_push(list, json_new_text(scope, each.items[i])), err);
    json_write(body, root);
    return buf_check(body, "the request", err);
}

/* Replaces the federated token in `out` with the service account's. */
static status impersonate(arena *scope, http_request *request, credentials *out,
                          int64_t *lifetime_ms, error *err) {
    const char *bearer = text_format(scope, "Bearer %s", out->token);
    TRY_ALLOC(pairs_add(scope, &request->headers, "Authorization", bearer) &&
                  pairs_add(scope, &request->headers, "Content-Type", "application/json"),
              err);
    http_response response;
    json *body = NULL;
    TRY(http_send_retrying(scope, request, &response, err));
    if (response.code != 200)
        return FAIL(err, cloud_refusal(response.code),
                    "HTTP %d; grant the workload roles/iam.workloadIdentityUser on it",
                    response.code);
    TRY(json_parse(scope, response.body, &body, err));
    TRY(json_get_text(body, "accessToken", JSON_REQUIRED, &out->token, err));
    return cloud_lifetime(json_text(json_get(body, "expireTime")), lifetime_ms, err);
}

status google_federate(arena *scope, const credential_source *source, const json *file,
                       deadline due, credentials *out, int64_t *lifetime_ms, error *err) {
    SCRATCH(work);
    token_request asked = {.url = "https://sts.googleapis.com/v1/token",
                           .form = buf_make(&work, 8 * MIB),
                           .advice = "check the pool, and the token in the credential_source"};
    const char *scopes = google_scopes(&work, &source->settings), *account_url = NULL;
    TRY_ALLOC(scopes, err);
    TRY(json_get_text(file, "token_url", JSON_OPTIONAL, &asked.url, err));
    TRY(json_get_text(file, "service_account_impersonation_url", JSON_OPTIONAL, &account_url, err));
    TRY(read_subject_token(&work, source, json_get(file, "credential_source"), due, &asked.secret,
                           err));
    TRY(write_exchange(&work, file, account_url ? GOOGLE_SCOPE : scopes, &asked, err));
    TRY(oauth_fetch_token(scope, &source->login, &asked, cloud_deadline(due), out, lifetime_ms,
                          err));
    if (!account_url)
        return OK;
    buf body = buf_make(&work, MIB);
    TRY(write_impersonation(&work, file, scopes, &body, err));
    http_request request = cloud_request(source, "POST", account_url, due);
    request.body = buf_contents(&body);
    TRY_IN(impersonate(scope, &request, out, lifetime_ms, err), err,
           "cannot act as the service account");
    return OK;
}
