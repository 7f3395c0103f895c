/* Enforces the half of G3 (Only that snapshot) that says that the gateway takes no write, and that
 * every request proves that it has the key. No route runs before request_admit has passed. */
#include "gateway/request.h"

#include "base/digest.h"
#include "base/os.h"
#include "base/url.h"

#include <openssl/crypto.h>
#include <stdlib.h>
#include <time.h>

#define SIGNATURE_SCHEME "AWS4-HMAC-SHA256"
#define BEARER_SCHEME "Bearer "

enum {
    MOST_TEXT_BYTES = 8 * HTTPD_MOST_HEADER_BYTES,
    MOST_SKEW_MS = 15 * 60 * 1000,
    /* A credential is the access key, and then the day, region, service and "aws4_request". */
    SCOPE_PARTS = 4
};

status request_decode(arena *scope, slice text, bool plus_is_space, const char **out, error *err) {
    buf plain = buf_make(scope, MOST_TEXT_BYTES);
    if (!url_decode(&plain, text, plus_is_space) || strlen(buf_contents(&plain).data) != plain.size)
        return FAIL(err, ERR_INVALID, "the URL has a bad escape");
    return buf_finish(&plain, "the URL", out, err);
}

static status decode_query(arena *scope, const char *query, pairs *out, error *err) {
    text_list pieces = {0};
    TRY_ALLOC(text_split(scope, query, '&', &pieces), err);
    for (size_t i = 0; i < pieces.count; i++) {
        const char *piece = pieces.items[i], *equals = strchrnul(piece, '=');
        pair plain;
        TRY(request_decode(scope, (slice){piece, (size_t)(equals - piece)}, true, &plain.key, err));
        TRY(request_decode(scope, slice_of(*equals ? equals + 1 : ""), true, &plain.value, err));
        TRY_ALLOC(pairs_add(scope, out, plain.key, plain.value), err);
    }
    return OK;
}

static status refuse_key(error *err) {
    return FAIL(err, ERR_DENIED,
                "the request does not carry the gateway's key; give ClickHouse the access-key-id "
                "and secret-access-key of [gateway]");
}

/* Takes the same time wherever the texts differ. */
static status check_equal(const char *given, const char *wanted, error *err) {
    digest a, b;
    TRY_ALLOC(sha256(slice_of(given), &a) && sha256(slice_of(wanted), &b), err);
    return CRYPTO_memcmp(&a, &b, sizeof a) == 0 ? OK : refuse_key(err);
}

static int compare_keys(const void *left, const void *right) {
    const pair *a = left, *b = right;
    return strcmp(a->key, b->key);
}

static status write_canonical(arena *work, const gateway_request *request, const char *signed_names,
                              buf *out, error *err) {
    buf_format(out, "%s\n", request->raw->method);
    url_encode_path(out, slice_of(request->path));
    buf_char(out, '\n');
    pairs sorted = {0};
    TRY_ALLOC(pairs_merge(work, &sorted, &request->query), err);
    if (sorted.count > 1)
        qsort(sorted.items, sorted.count, sizeof(pair), compare_keys);
    buf query = buf_make(work, MOST_TEXT_BYTES);
    for (size_t i = 0; i < sorted.count; i++)
        url_add_parameter(&query, sorted.items[i].key, sorted.items[i].value);
    TRY(buf_check(&query, "the query", err));
    buf_format(out, "%s\n", buf_contents(&query).data);

    const pairs *headers = &request->raw->headers;
    text_list names = {0};
    TRY_ALLOC(text_split(work, signed_names, ';', &names), err);
    for (size_t i = 0; i < names.count; i++) {
        slice value = slice_trim(slice_of(pairs_get_any_case(headers, names.items[i])));
        buf_format(out, "%s:", names.items[i]);
        buf_slice(out, value);
        buf_char(out, '\n');
    }
    const char *body_hash = pairs_get_any_case(headers, "x-amz-content-sha256");
    buf_format(out, "\n%s\n%s", signed_names, body_hash ? body_hash : "");
    return buf_check(out, "the signed request", err);
}

static bool is_recent(const char *moment) {
    struct tm parts = {0};
    const char *end = moment ? strptime(moment, "%Y%m%dT%H%M%SZ", &parts) : NULL;
    return end && !*end && llabs((int64_t)timegm(&parts) * 1000 - os->wall_ms()) <= MOST_SKEW_MS;
}

static status check_signature(const gateway_config *key, const gateway_request *request,
                              const char *parameters, error *err) {
    SCRATCH(work);
    text_list pieces = {0}, steps = {0};
    const char *credential = NULL, *names = NULL, *signature = NULL;
    TRY_ALLOC(text_split(&work, parameters, ',', &pieces), err);
    for (size_t i = 0; i < pieces.count; i++) {
        const char *piece = pieces.items[i], *value = strchrnul(piece, '=') + 1;
        credential = text_starts_with(piece, "Credential=") ? value : credential;
        names = text_starts_with(piece, "SignedHeaders=") ? value : names;
        signature = text_starts_with(piece, "Signature=") ? value : signature;
    }
    if (!credential || !names || !signature || !text_starts_with(credential, key->access_key) ||
        credential[strlen(key->access_key)] != '/')
        return refuse_key(err);
    const char *credential_scope = credential + strlen(key->access_key) + 1;
    TRY_ALLOC(text_split(&work, credential_scope, '/', &steps), err);
    const char *moment = pairs_get_any_case(&request->raw->headers, "x-amz-date");
    if (steps.count != SCOPE_PARTS || !is_recent(moment))
        return FAIL(err, ERR_DENIED, "the request's signature is malformed or over 15 minutes old");

    digest hash;
    buf canonical = buf_make(&work, MOST_TEXT_BYTES);
    TRY(write_canonical(&work, request, names, &canonical, err));
    TRY_ALLOC(sha256(buf_contents(&canonical), &hash), err);
    slice secret = slice_of(text_format(&work, "AWS4%s", key->secret_key));
    const char *text = text_format(&work, SIGNATURE_SCHEME "\n%s\n%s\n%s", moment, credential_scope,
                                   digest_hex(&hash).text);
    TRY_ALLOC(secret.data && text && text_list_add(&work, &steps, text), err);
    for (size_t i = 0; i < steps.count; i++) {
        digest next;
        TRY_ALLOC(hmac_sha256(secret, slice_of(steps.items[i]), &next), err);
        hash = next;
        secret = (slice){(const char *)hash.bytes, sizeof hash.bytes};
    }
    return check_equal(signature, digest_hex(&hash).text, err);
}

static status check_key(const gateway_config *key, const gateway_request *request, error *err) {
    const char *header = pairs_get_any_case(&request->raw->headers, "Authorization");
    if (header && text_starts_with(header, SIGNATURE_SCHEME))
        return check_signature(key, request, header + strlen(SIGNATURE_SCHEME), err);
    if (header && text_starts_with(header, BEARER_SCHEME))
        return check_equal(header + strlen(BEARER_SCHEME), key->secret_key, err);
    return refuse_key(err);
}

status request_admit(arena *scope, const gateway_config *key, const httpd_request *raw,
                     gateway_request *out, error *err) {
    *out = (gateway_request){.raw = raw, .is_head = text_equal(raw->method, "HEAD")};
    if (!out->is_head && !text_equal(raw->method, "GET"))
        return FAIL(err, ERR_DENIED, "the gateway is read-only; commit through the catalog");
    if (raw->path[0] != '/')
        return FAIL(err, ERR_INVALID, "the URL has no path");
    TRY(request_decode(scope, slice_of(raw->path), false, &out->path, err));
    TRY(decode_query(scope, raw->query, &out->query, err));
    TRY(check_key(key, out, err));
    return OK;
}

status request_range(const char *header, int64_t file_size, byte_range *out, error *err) {
    *out = (byte_range){0, file_size, header != NULL};
    if (!header)
        return OK;
    const char *dash = text_starts_with(header, "bytes=") ? strchr(header, '-') : NULL;
    int64_t first = 0, last = file_size - 1;
    bool valid = dash != NULL;
    if (valid) {
        const char *start = header + strlen("bytes=");
        valid =
            (!dash[1] && dash != start) || (slice_to_int64(slice_of(dash + 1), &last) && last >= 0);
        if (valid && dash == start) { /* the last N bytes */
            first = last < file_size ? file_size - last : 0;
            last = file_size - 1;
        } else if (valid) {
            valid = slice_to_int64((slice){start, (size_t)(dash - start)}, &first);
        }
    }
    if (!valid || first > last || first >= file_size)
        return FAIL(err, ERR_INVALID, "the Range header is not one range inside the file");
    out->offset = first;
    out->size = (last < file_size ? last + 1 : file_size) - first;
    return OK;
}
