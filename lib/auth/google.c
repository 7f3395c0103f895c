/* Google's application default credentials: a JSON file, or else the metadata server. A service
 * account's file holds a key that signs an assertion, and a user's holds a refresh token. Either is
 * exchanged for an access token. google_federation.c reads the files of other identity providers.
 */
#include "auth/google.h"

#include "base/digest.h"
#include "base/os.h"
#include "base/url.h"

#define GOOGLE_TOKEN_URL "https://oauth2.googleapis.com/token"

enum {
    ASSERTION_LIFETIME_S = 3600
};

const char *google_scopes(arena *scope, const pairs *settings) {
    char *scopes = text_copy(scope, pairs_text(settings, "gcp.auth.scopes", GOOGLE_SCOPE));
    for (char *comma = scopes; comma && (comma = strchr(comma, ','));)
        *comma = ' ';
    return scopes;
}

static status write_base64url(buf *out, slice data, error *err) {
    SCRATCH(scope);
    const char *text = base64_encode(&scope, data);
    TRY_ALLOC(text, err);
    for (; *text && *text != '='; text++)
        buf_char(out, (char)(*text == '+' ? '-' : *text == '/' ? '_' : *text));
    return OK;
}

static status write_claims(arena *scope, buf *out, const pairs *settings, const char *issuer,
                           const char *url, error *err) {
    const char *scopes = google_scopes(scope, settings);
    TRY_ALLOC(scopes, err);
    int64_t now = os->wall_ms() / 1000;
    json *claims = json_new(scope, JSON_OBJECT);
    TRY_ALLOC(json_set(claims, "iss", json_new_text(scope, issuer)) &&
                  json_set(claims, "scope", json_new_text(scope, scopes)) &&
                  json_set(claims, "aud", json_new_text(scope, url)) &&
                  json_set(claims, "iat", json_new_int(scope, now)) &&
                  json_set(claims, "exp", json_new_int(scope, now + ASSERTION_LIFETIME_S)),
              err);
    buf text = buf_make(scope, MIB);
    json_write(&text, claims);
    TRY(buf_check(&text, "the assertion", err));
    return write_base64url(out, buf_contents(&text), err);
}

static status write_assertion(buf *form, const pairs *settings, const json *file, const char *url,
                              error *err) {
    SCRATCH(scope);
    const char *issuer = NULL, *key = NULL;
    TRY(json_get_text(file, "client_email", JSON_REQUIRED, &issuer, err));
    TRY(json_get_text(file, "private_key", JSON_REQUIRED, &key, err));
    buf token = buf_make(&scope, 2 * MIB);
    slice signature;
    TRY(write_base64url(&token, slice_of("{\"alg\":\"RS256\",\"typ\":\"JWT\"}"), err));
    buf_char(&token, '.');
    TRY(write_claims(&scope, &token, settings, issuer, url, err));
    TRY(rsa_sha256_sign(&scope, slice_of(key), buf_contents(&token), &signature, err));
    buf_char(&token, '.');
    TRY(write_base64url(&token, signature, err));
    url_add_parameter(form, "grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer");
    url_add_parameter(form, "assertion", buf_contents(&token).data);
    return buf_check(&token, "the assertion", err);
}

static status write_refresh(buf *form, const json *file, error *err) {
    static const char *const members[] = {"client_id", "client_secret", "refresh_token"};
    url_add_parameter(form, "grant_type", "refresh_token");
    for (size_t i = 0; i < COUNT_OF(members); i++) {
        const char *value = NULL;
        TRY(json_get_text(file, members[i], JSON_REQUIRED, &value, err));
        url_add_parameter(form, members[i], value);
    }
    return OK;
}

static status use_file(arena *scope, const credential_source *source, const json *file,
                       deadline due, credentials *out, int64_t *lifetime_ms, error *err) {
    SCRATCH(work);
    const pairs *settings = &source->settings;
    const char *type = NULL;
    TRY(json_get_text(file, "type", JSON_REQUIRED, &type, err));
    if (text_equal(type, "external_account"))
        return google_federate(scope, source, file, due, out, lifetime_ms, err);
    token_request asked = {.url = GOOGLE_TOKEN_URL,
                           .form = buf_make(&work, 8 * MIB),
                           .secret = json_text(json_get(file, "refresh_token")),
                           .advice = "check that its key or login has not been revoked"};
    TRY(json_get_text(file, "token_uri", JSON_OPTIONAL, &asked.url, err));
    /* Otherwise that key names the catalog's own identity provider, which must not get these. */
    if (text_equal(pairs_get(settings, "rest.auth.type"), "google"))
        asked.url = pairs_text(settings, "oauth2-server-uri", asked.url);
    if (text_equal(type, "service_account"))
        TRY(write_assertion(&asked.form, settings, file, asked.url, err));
    else if (text_equal(type, "authorized_user"))
        TRY(write_refresh(&asked.form, file, err));
    else
        return FAIL(err, ERR_CONFIG,
                    "its type is '%.40s', not service_account, authorized_user or external_account",
                    type);
    return oauth_fetch_token(scope, &source->login, &asked, cloud_deadline(due), out, lifetime_ms,
                             err);
}

/* The file that `gcloud auth application-default login` writes. */
static status find_gcloud_file(arena *scope, const char **path, error *err) {
    const char *folder = environment_value("CLOUDSDK_CONFIG"), *home = environment_value("HOME");
    if (!folder && !home)
        return FAIL(err, ERR_NOT_FOUND, "%s", "");
    TRY_ALLOC(*path = text_format(scope, "%s%s/application_default_credentials.json",
                                  folder ? folder : home, folder ? "" : "/.config/gcloud"),
              err);
    return OK;
}

static status fetch_with_file(arena *scope, const credential_source *source, deadline due,
                              credentials *out, int64_t *lifetime_ms, error *err) {
    SCRATCH(work);
    const char *named = pairs_text(&source->settings, "gcp.auth.credentials-path",
                                   environment_value("GOOGLE_APPLICATION_CREDENTIALS"));
    const char *path = named, *text = NULL;
    json *file = NULL;
    if (!named)
        TRY(find_gcloud_file(&work, &path, err));
    TRY_ALLOC(out->origin = text_format(scope, "the Google credentials %s", path), err);
    TRY(cloud_read_file(&work, path, !named, &text, err));
    status result = json_parse(&work, slice_of(text), &file, err);
    if (result == OK)
        result = use_file(scope, source, file, due, out, lifetime_ms, err);
    return result == ERR_MALFORMED || result == ERR_INVALID ? (err->code = ERR_CONFIG) : result;
}

static status fetch_from_metadata(arena *scope, const credential_source *source, deadline due,
                                  credentials *out, int64_t *lifetime_ms, error *err) {
    if (environment_flag("NO_GCE_CHECK"))
        return FAIL(err, ERR_NOT_FOUND, "NO_GCE_CHECK is set");
    SCRATCH(work);
    /* By its address: off Google's cloud, anyone's DNS could answer for its name. */
    const char *host = environment_value("GCE_METADATA_HOST");
    http_request request = metadata_request(
        source, "GET", text_format(&work, "http://%s/", host ? host : "169.254.169.254"), due);
    TRY_ALLOC(request.url && pairs_add(&work, &request.headers, "Metadata-Flavor", "Google"), err);
    http_response response;
    if (!source->has_answered) {
        TRY(metadata_probe(&work, request, &response, err));
        if (!text_equal(pairs_get_any_case(&response.headers, "Metadata-Flavor"), "Google"))
            return FAIL(err, ERR_NOT_FOUND, "another service answered");
    }
    buf url = buf_make(&work, MIB);
    const char *scopes = pairs_get(&source->settings, "gcp.auth.scopes");
    buf_format(&url, "%scomputeMetadata/v1/instance/service-accounts/default/token%s", request.url,
               scopes ? "?" : "");
    if (scopes)
        url_add_parameter(&url, "scopes", scopes);
    TRY(buf_finish(&url, "the URL", &request.url, err));
    TRY(http_send_retrying(&work, &request, &response, err));
    if (response.code == 404)
        return FAIL(err, ERR_NOT_FOUND, "this machine has no service account");
    token_request asked = {.advice = "check the service account that this workload is given"};
    return oauth_read_token(scope, &asked, &response, out, lifetime_ms, err);
}

const credential_provider google_file_provider = {"GOOGLE_APPLICATION_CREDENTIALS", NULL,
                                                  fetch_with_file};
const credential_provider google_metadata_provider = {"Google's metadata server", NULL,
                                                      fetch_from_metadata};
