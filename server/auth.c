/* Tells who sent a request, and issues OAuth2 tokens. A static token or client secret is hashed
 * and compared with the credentials file. An issued token carries its principal's name and
 * expiry under a signature, so checking it needs no row in the store. */
#include "server/auth.h"

#include "base/os.h"

#include <inttypes.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <strings.h>

enum {
    HEX_DIGITS = sizeof(digest_text) - 1
};

/* An issued token is icefence~EXPIRY~NAME~SIGNATURE. */
static const char issued_prefix[] = "icefence~";
static const char exchange_grant[] = "urn:ietf:params:oauth:grant-type:token-exchange";

status auth_start(arena *owner, server *catalog, error *err) {
    catalog_store *store = catalog->settings.store;
    row_key key = {"settings", "token-key"};
    if (catalog->settings.principals.count == 0)
        return OK;
    digest fresh;
    os->random(&fresh, sizeof fresh);
    digest_text text = digest_hex(&fresh);
    status result = store->apply(store, &(row_change){ROW_INSERT, key, .value = text.text}, 1, err);
    TRY(result == ERR_CONFLICT ? OK : result);
    TRY(store->get(store, owner, key, &catalog->token_key, err));
    return catalog->token_key ? OK : FAIL(err, ERR_IO, "the store lost the token key");
}

/* Takes the same time wherever the two differ. */
static bool same_digest(const char *a, const char *b) {
    return CRYPTO_memcmp(a, b, HEX_DIGITS) == 0;
}

/* With `client` the OAuth2 client of that name, and without it the holder of a static token. */
static status match_secret(const call *c, const char *client, const char *secret,
                           const principal **found, error *err) {
    const principal_list *all = &c->server->settings.principals;
    digest hash;
    TRY_ALLOC(sha256(slice_of(secret), &hash), err);
    digest_text text = digest_hex(&hash);
    *found = NULL;
    for (const principal *who = all->items; who < all->items + all->count; who++)
        if (same_digest(who->secret_hash.text, text.text) && who->is_client == (client != NULL) &&
            (!client || text_equal(who->name, client)))
            *found = who;
    return OK;
}

static status sign(const call *c, const principal *who, slice claim, digest_text *signature,
                   error *err) {
    digest key, sum;
    TRY_ALLOC(hmac_sha256(slice_of(c->server->token_key), slice_of(who->secret_hash.text), &key) &&
                  hmac_sha256((slice){(const char *)key.bytes, sizeof key.bytes}, claim, &sum),
              err);
    *signature = digest_hex(&sum);
    return OK;
}

static status match_issued(const call *c, const char *token, const principal **found, error *err) {
    char *rest = text_copy(c->scope, token + strlen(issued_prefix));
    TRY_ALLOC(rest, err);
    const char *expiry = strsep(&rest, "~"), *name = strsep(&rest, "~");
    const principal *who = principal_named(&c->server->settings.principals, name);
    int64_t expiry_ms = 0;
    digest_text signature;
    *found = NULL;
    if (!who || !rest || strlen(rest) != HEX_DIGITS ||
        !slice_to_int64(slice_of(expiry), &expiry_ms))
        return OK;
    TRY(sign(c, who, (slice){token, strlen(token) - HEX_DIGITS}, &signature, err));
    if (same_digest(signature.text, rest) && os->wall_ms() < expiry_ms)
        *found = who;
    return OK;
}

static status match_token(const call *c, const char *token, const principal **found, error *err) {
    return text_starts_with(token, issued_prefix) ? match_issued(c, token, found, err)
                                                  : match_secret(c, NULL, token, found, err);
}

/* What follows `scheme` in the Authorization header, or NULL. */
static const char *authorization(const call *c, const char *scheme) {
    const char *header = call_header(c, "Authorization");
    size_t size = strlen(scheme);
    if (!header || strncasecmp(header, scheme, size) != 0 || header[size] != ' ')
        return NULL;
    return header + size + strspn(header + size, " ");
}

status auth_identify(call *c, error *err) {
    /* A web page can make its visitor's browser send requests to a loopback port. */
    if (c->server->settings.principals.count == 0)
        return call_header(c, "Origin")
                   ? FAIL(err, ERR_DENIED, "a server without credentials does not serve web pages")
                   : OK;
    const char *token = authorization(c, "Bearer");
    if (token)
        TRY(match_token(c, token, &c->caller, err));
    return c->caller ? OK
                     : REFUSE(c, err, 401, "NotAuthorizedException", "the bearer token is %s",
                              token ? "wrong or has expired" : "missing");
}

static status match_basic(const call *c, const char *encoded, const principal **found, error *err) {
    size_t size = strlen(encoded);
    char *plain = arena_zeroed(c->scope, size + 1, 1);
    TRY_ALLOC(plain, err);
    if (EVP_DecodeBlock((unsigned char *)plain, (const unsigned char *)encoded, (int)size) < 0)
        return OK;
    const char *client = strsep(&plain, ":");
    return plain ? match_secret(c, client, plain, found, err) : OK;
}

/* Java renews a token by exchanging it, and adds its client secret once the token has expired. */
static status match_grant(const call *c, const pairs *form, const principal **found, error *err) {
    const char *basic = authorization(c, "Basic"), *secret = pairs_get(form, "client_secret");
    const char *subject = pairs_get(form, "subject_token");
    if (secret)
        return match_secret(c, pairs_text(form, "client_id", ""), secret, found, err);
    if (basic)
        return match_basic(c, basic, found, err);
    bool exchanges = text_equal(pairs_get(form, "grant_type"), exchange_grant);
    return exchanges && subject ? match_token(c, subject, found, err) : OK;
}

/* OAuth2 has an error body of its own. */
static status reply_oauth_error(call *c, int code, const char *name, const char *description,
                                error *err) {
    buf out = buf_make(c->scope, KIB);
    json_writer to = {.out = &out};
    json_begin_object(&to, NULL);
    json_put_text(&to, "error", name);
    json_put_text(&to, "error_description", description);
    json_end_object(&to);
    TRY(call_reply_json(c, &out, err));
    c->reply.code = code;
    return OK;
}

/* A server without credentials gives anyone a token, so that clients set up to log in still work.
 */
static status reply_token(call *c, error *err) {
    int64_t lifetime_s = c->server->settings.token_lifetime_s;
    digest_text signature = {""};
    const char *claim =
        text_format(c->scope, "%s%" PRId64 "~%s~", issued_prefix, os->wall_ms() + lifetime_s * 1000,
                    c->caller ? c->caller->name : "anonymous");
    TRY_ALLOC(claim, err);
    if (c->caller)
        TRY(sign(c, c->caller, slice_of(claim), &signature, err));
    const char *token = text_format(c->scope, "%s%s", claim, signature.text);
    TRY_ALLOC(token, err);
    buf out = buf_make(c->scope, KIB);
    json_writer to = {.out = &out};
    json_begin_object(&to, NULL);
    json_put_text(&to, "access_token", token);
    json_put_text(&to, "token_type", "bearer");
    json_put_int(&to, "expires_in", lifetime_s);
    json_put_text(&to, "issued_token_type", "urn:ietf:params:oauth:token-type:access_token");
    json_end_object(&to);
    return call_reply_json(c, &out, err);
}

status handle_token(call *c, error *err) {
    pairs form = {0};
    status parsed = form_parse(c->scope, c->request->body, &form, err);
    TRY(parsed == ERR_MEMORY ? parsed : OK);
    const char *grant = pairs_get(&form, "grant_type");
    if (parsed != OK || !grant)
        return reply_oauth_error(c, 400, "invalid_request", "expected a form with grant_type", err);
    if (!text_equal(grant, "client_credentials") && !text_equal(grant, exchange_grant))
        return reply_oauth_error(c, 400, "unsupported_grant_type", "use client_credentials", err);
    if (c->server->settings.principals.count > 0) {
        TRY(match_grant(c, &form, &c->caller, err));
        if (!c->caller)
            return reply_oauth_error(c, 401, "invalid_client", "the credentials are wrong", err);
    }
    return reply_token(c, err);
}
