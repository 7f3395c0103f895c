/* Signs a request as AWS specifies: it is written in a canonical form, hashed, and the hash is
 * signed with a key derived from the secret, the day, the region and the service. */
#include "auth/sigv4.h"

#include "base/digest.h"
#include "base/os.h"
#include "base/url.h"

#include <stdlib.h>
#include <strings.h>
#include <time.h>

static const size_t largest_canonical_request = MIB;

static int compare_pairs(const void *left, const void *right) {
    const pair *a = left, *b = right;
    int order = strcmp(a->key, b->key);
    return order ? order : strcmp(a->value, b->value);
}

/* Queries are built by url_add_parameter, so they only need sorting. */
static status write_query(arena *work, buf *out, const char *query, error *err) {
    text_list pieces = {0};
    pairs sorted = {0};
    TRY_ALLOC(text_split(work, query, '&', &pieces), err);
    for (size_t i = 0; i < pieces.count; i++) {
        const char *equals = strchrnul(pieces.items[i], '=');
        slice key = {pieces.items[i], (size_t)(equals - pieces.items[i])};
        TRY_ALLOC(pairs_add(work, &sorted, slice_copy(work, key), *equals ? equals + 1 : ""), err);
    }
    if (sorted.count > 1)
        qsort(sorted.items, sorted.count, sizeof(pair), compare_pairs);
    for (size_t i = 0; i < sorted.count; i++)
        buf_format(out, "%s%s=%s", i ? "&" : "", sorted.items[i].key, sorted.items[i].value);
    return OK;
}

static status write_headers(arena *work, buf *out, buf *names, const http_request *request,
                            const char *host, error *err) {
    pairs sorted = {0};
    const char *own_host = pairs_get_any_case(&request->headers, "Host");
    TRY_ALLOC(pairs_add(work, &sorted, "host", own_host ? own_host : host), err);
    for (size_t i = 0; i < request->headers.count; i++) {
        const pair *header = &request->headers.items[i];
        if (strncasecmp(header->key, "x-amz-", 6) == 0 ||
            strcasecmp(header->key, "Content-MD5") == 0)
            TRY_ALLOC(
                pairs_add(work, &sorted, text_lower(work, slice_of(header->key)), header->value),
                err);
    }
    qsort(sorted.items, sorted.count, sizeof(pair), compare_pairs);
    for (size_t i = 0; i < sorted.count; i++) {
        buf_format(out, "%s:%s\n", sorted.items[i].key, sorted.items[i].value);
        buf_format(names, "%s%s", i ? ";" : "", sorted.items[i].key);
    }
    return buf_check(names, "the list of signed headers", err);
}

static status hash_request(arena *work, const http_request *request, const char *service,
                           const char *body_hash, buf *names, digest *hash, error *err) {
    url_parts url;
    TRY(url_parse(work, request->url, &url, err));
    buf out = buf_make(work, largest_canonical_request);
    buf_format(&out, "%s\n", request->method);
    if (text_equal(service, "s3"))
        buf_text(&out, url.path);
    else
        url_encode_path(&out, slice_of(url.path)); /* every other service encodes twice */
    buf_char(&out, '\n');
    TRY(write_query(work, &out, url.query, err));
    buf_char(&out, '\n');
    TRY(write_headers(work, &out, names, request, url.authority, err));
    buf_format(&out, "\n%s\n%s", buf_contents(names).data, body_hash);
    TRY(buf_check(&out, "the request to sign", err));
    TRY_ALLOC(sha256(buf_contents(&out), hash), err);
    return OK;
}

/* Each step keys the next: the day, the region, the service, a constant, and then the text. */
static bool sign(const char *secret, const slice steps[5], digest *signature) {
    slice key = slice_of(secret);
    for (size_t i = 0; i < 5; i++) {
        digest next;
        if (!hmac_sha256(key, steps[i], &next))
            return false;
        *signature = next;
        key = (slice){(const char *)signature->bytes, sizeof signature->bytes};
    }
    return true;
}

status sigv4_sign(arena *scope, const credentials *keys, const char *region, const char *service,
                  http_request *request, error *err) {
    SCRATCH(work);
    region = region ? region : "us-east-1";
    char moment[32];
    struct tm parts = {0};
    time_t now = os->wall_ms() / 1000;
    strftime(moment, sizeof moment, "%Y%m%dT%H%M%SZ", gmtime_r(&now, &parts));

    digest hash;
    pairs *headers = &request->headers;
    bool has_checksum = request->streamed_body && pairs_get_any_case(headers, "Content-MD5");
    if (!request->streamed_body)
        TRY_ALLOC(sha256(request->body, &hash), err);
    else if (!has_checksum)
        TRY(sha256_of_source(request->streamed_body, &hash, err));
    const char *body_hash =
        has_checksum ? "UNSIGNED-PAYLOAD" : text_copy(scope, digest_hex(&hash).text);
    TRY_ALLOC(pairs_set(scope, headers, "x-amz-content-sha256", body_hash) &&
                  pairs_set(scope, headers, "x-amz-date", text_copy(scope, moment)),
              err);
    if (keys->session_token)
        TRY_ALLOC(pairs_set(scope, headers, "x-amz-security-token", keys->session_token), err);

    buf names = buf_make(&work, largest_canonical_request);
    TRY(hash_request(&work, request, service, body_hash, &names, &hash, err));
    const char *key_scope = text_format(&work, "%.8s/%s/%s/aws4_request", moment, region, service);
    TRY_ALLOC(key_scope, err);
    const char *secret = text_format(&work, "AWS4%s", keys->secret_key);
    const char *text = text_format(&work, "AWS4-HMAC-SHA256\n%s\n%s\n%s", moment, key_scope,
                                   digest_hex(&hash).text);
    const slice steps[] = {
        {moment, 8}, slice_of(region), slice_of(service), slice_of("aws4_request"), slice_of(text)};
    TRY_ALLOC(secret && text && sign(secret, steps, &hash), err);
    const char *value =
        text_format(scope, "AWS4-HMAC-SHA256 Credential=%s/%s, SignedHeaders=%s, Signature=%s",
                    keys->access_key, key_scope, names.data, digest_hex(&hash).text);
    TRY_ALLOC(pairs_set(scope, headers, "Authorization", value), err);
    return OK;
}
