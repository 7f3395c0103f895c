/* The providers for tokens of Microsoft Entra ID. An application proves who it is with a secret, or
 * with a token that Kubernetes keeps in a file (workload identity). A managed identity needs no
 * proof: the machine's own service hands out its tokens. */
#include "auth/oauth.h"

#include "base/url.h"

static const char *scope_of(const credential_source *source) {
    return source->login.scope ? source->login.scope : "https://storage.azure.com/.default";
}

static const char *client_id(const credential_source *source) {
    return pairs_text(&source->settings, "adls.client-id", environment_value("AZURE_CLIENT_ID"));
}

static status find_token_url(arena *scope, const char *tenant, const char **text, error *err) {
    const char *host = environment_value("AZURE_AUTHORITY_HOST");
    TRY_ALLOC(host = cloud_url(scope, host ? host : "login.microsoftonline.com", "/"), err);
    buf url = buf_make(scope, MIB);
    buf_format(&url, "%s%s", strstr(host, "://") ? "" : "https://", host);
    url_encode(&url, slice_of(tenant));
    buf_text(&url, "/oauth2/v2.0/token");
    TRY(buf_finish(&url, "the URL", text, err));
    url_parts parts;
    TRY_IN(url_parse(scope, *text, &parts, err), err, "AZURE_AUTHORITY_HOST");
    if (!parts.secure && !url_is_loopback(&parts))
        return FAIL(err, ERR_CONFIG, "AZURE_AUTHORITY_HOST would get a secret in clear; use https");
    return OK;
}

/* `asked` already holds the application's proof. */
static status log_in(arena *scope, const credential_source *source, token_request *asked,
                     deadline due, credentials *out, int64_t *lifetime_ms, error *err) {
    const char *tenant =
        pairs_text(&source->settings, "adls.tenant-id", environment_value("AZURE_TENANT_ID"));
    if (!tenant || !client_id(source))
        return FAIL(err, ERR_CONFIG,
                    "the application is not named; set adls.tenant-id and adls.client-id, or "
                    "AZURE_TENANT_ID and AZURE_CLIENT_ID");
    TRY(find_token_url(asked->form.scope, tenant, &asked->url, err));
    url_add_parameter(&asked->form, "grant_type", "client_credentials");
    url_add_parameter(&asked->form, "client_id", client_id(source));
    url_add_parameter(&asked->form, "scope", scope_of(source));
    return oauth_fetch_token(scope, &source->login, asked, cloud_deadline(due), out, lifetime_ms,
                             err);
}

static bool find_secret(credential_source *source) {
    source->is_configured = pairs_get(&source->settings, "adls.client-secret") != NULL;
    return source->is_configured || environment_value("AZURE_CLIENT_SECRET") ||
           environment_value("AZURE_CLIENT_CERTIFICATE_PATH");
}

static status fetch_with_secret(arena *scope, const credential_source *source, deadline due,
                                credentials *out, int64_t *lifetime_ms, error *err) {
    SCRATCH(work);
    token_request asked = {.form = buf_make(&work, 8 * MIB),
                           .secret = pairs_text(&source->settings, "adls.client-secret",
                                                environment_value("AZURE_CLIENT_SECRET")),
                           .advice = "check the tenant, the client id and the secret"};
    if (source->is_configured)
        out->origin = "adls.client-secret";
    if (!asked.secret)
        return FAIL(err, ERR_CONFIG,
                    "AZURE_CLIENT_CERTIFICATE_PATH is not supported; use a secret, or unset it");
    url_add_parameter(&asked.form, "client_secret", asked.secret);
    return log_in(scope, source, &asked, due, out, lifetime_ms, err);
}

static bool find_workload(credential_source *source) {
    (void)source;
    return environment_value("AZURE_FEDERATED_TOKEN_FILE") != NULL;
}

static status fetch_for_workload(arena *scope, const credential_source *source, deadline due,
                                 credentials *out, int64_t *lifetime_ms, error *err) {
    SCRATCH(work);
    const char *path = environment_value("AZURE_FEDERATED_TOKEN_FILE");
    token_request asked = {
        .form = buf_make(&work, 8 * MIB),
        .advice = text_format(&work, "check the federated credential, and the token in %s", path)};
    TRY_ALLOC(asked.advice, err);
    TRY(cloud_read_token(&work, path, &asked.secret, err));
    url_add_parameter(&asked.form, "client_assertion_type",
                      "urn:ietf:params:oauth:client-assertion-type:jwt-bearer");
    url_add_parameter(&asked.form, "client_assertion", asked.secret);
    return log_in(scope, source, &asked, due, out, lifetime_ms, err);
}

/* App Service and Container Apps name their own `endpoint`. Virtual machines have a fixed one. */
static status find_managed_url(arena *scope, const credential_source *source, const char *endpoint,
                               const char **text, error *err) {
    const char *host = environment_value("AZURE_POD_IDENTITY_AUTHORITY_HOST");
    const char *base = endpoint ? endpoint
                                : cloud_url(scope, host ? host : "http://169.254.169.254",
                                            "/metadata/identity/oauth2/token");
    char *resource = text_copy(scope, scope_of(source));
    TRY_ALLOC(base && resource, err);
    if (text_ends_with(resource, "/.default"))
        resource[strlen(resource) - strlen("/.default")] = '\0';
    buf url = buf_make(scope, MIB);
    buf_format(&url, "%s?api-version=%s", base, endpoint ? "2019-08-01" : "2018-02-01");
    url_add_parameter(&url, "resource", resource);
    if (client_id(source))
        url_add_parameter(&url, "client_id", client_id(source));
    return buf_finish(&url, "the URL", text, err);
}

static status fetch_managed(arena *scope, const credential_source *source, deadline due,
                            credentials *out, int64_t *lifetime_ms, error *err) {
    SCRATCH(work);
    token_request asked = {.secret = environment_value("IDENTITY_HEADER"),
                           .advice = "check the identity that this workload is given"};
    const char *endpoint = asked.secret ? environment_value("IDENTITY_ENDPOINT") : NULL;
    http_request request = metadata_request(source, "GET", NULL, due);
    http_response response;
    TRY(find_managed_url(&work, source, endpoint, &request.url, err));
    /* Without its header, the service refuses at once. A token can take it many seconds. */
    bool may_be_absent = !endpoint && !source->has_answered;
    if (may_be_absent)
        TRY(metadata_probe(&work, request, &response, err));
    TRY_ALLOC(endpoint ? pairs_add(&work, &request.headers, "X-IDENTITY-HEADER", asked.secret)
                       : pairs_add(&work, &request.headers, "Metadata", "true"),
              err);
    TRY(http_send_retrying(&work, &request, &response, err));
    if (may_be_absent && response.code != 200 && cloud_refusal(response.code) == ERR_DENIED)
        return FAIL(err, ERR_NOT_FOUND, "HTTP %d: this machine has none", response.code);
    return oauth_read_token(scope, &asked, &response, out, lifetime_ms, err);
}

const credential_provider azure_secret_provider = {"AZURE_CLIENT_SECRET", find_secret,
                                                   fetch_with_secret};
const credential_provider azure_workload_provider = {"AZURE_FEDERATED_TOKEN_FILE", find_workload,
                                                     fetch_for_workload};
const credential_provider azure_managed_provider = {"Azure's managed identity", NULL,
                                                    fetch_managed};
