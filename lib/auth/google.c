/* The provider for Google's key files, as BigLake needs. A service account's file holds a key that
 * signs an assertion, and a user's holds a refresh token. Either is exchanged for an access token.
 */
#include "auth/oauth.h"

#include "base/digest.h"
#include "base/file.h"
#include "base/os.h"
#include "base/url.h"
#include "config/ini.h"
#include "json/json.h"

#include <stdlib.h>

#define GOOGLE_TOKEN_URL "https://oauth2.googleapis.com/token"
#define GOOGLE_SCOPE "https://www.googleapis.com/auth/cloud-platform"

enum {
    ASSERTION_LIFETIME_S = 3600
};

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
    char *scopes = text_copy(scope, pairs_text(settings, "gcp.auth.scopes", GOOGLE_SCOPE));
    TRY_ALLOC(scopes, err);
    for (char *comma = scopes; (comma = strchr(comma, ','));)
        *comma = ' ';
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

static status write_form(arena *scope, const pairs *settings, const char *path, buf *form,
                         const char **url, error *err) {
    slice text;
    json *file = NULL;
    const char *type = NULL;
    TRY(file_read(scope, path, MIB, &text, err));
    TRY(text_decode_file(scope, text, &text, err));
    TRY(json_parse(scope, text, &file, err));
    TRY(json_get_text(file, "type", JSON_REQUIRED, &type, err));
    *url = GOOGLE_TOKEN_URL;
    TRY(json_get_text(file, "token_uri", JSON_OPTIONAL, url, err));
    *url = pairs_text(settings, "oauth2-server-uri", *url);
    if (text_equal(type, "service_account"))
        return write_assertion(form, settings, file, *url, err);
    if (text_equal(type, "authorized_user"))
        return write_refresh(form, file, err);
    return FAIL(err, ERR_CONFIG, "its type is '%.40s', not service_account or authorized_user",
                type);
}

static status login_form(arena *scope, const pairs *settings, buf *form, const char **url,
                         error *err) {
    const char *path =
        pairs_text(settings, "gcp.auth.credentials-path", getenv("GOOGLE_APPLICATION_CREDENTIALS"));
    if (!path || !*path)
        return FAIL(err, ERR_CONFIG,
                    "rest.auth.type = google needs a key file in gcp.auth.credentials-path or "
                    "GOOGLE_APPLICATION_CREDENTIALS");
    status result = write_form(scope, settings, path, form, url, err);
    if (result == OK || result == ERR_MEMORY)
        return result;
    error_prefix(err, "the Google credentials %s", path);
    return err->code = ERR_CONFIG;
}

static bool find_google(credential_source *source) {
    return text_equal(pairs_get(&source->settings, "rest.auth.type"), "google");
}

static status fetch_from_google(arena *scope, const credential_source *source, deadline due,
                                credentials *out, int64_t *lifetime_ms, error *err) {
    SCRATCH(work);
    token_request asked = {NULL, buf_make(&work, 8 * MIB), "gcp.auth.credentials-path"};
    TRY(login_form(&work, &source->settings, &asked.form, &asked.url, err));
    return oauth_fetch_token(scope, source->login, &asked, due, out, lifetime_ms, err);
}

const credential_provider google_provider = {"Google", find_google, fetch_from_google};
