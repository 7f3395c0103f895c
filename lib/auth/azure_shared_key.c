/* Signs a request as Azure Storage specifies: an HMAC of its method, a fixed list of standard
 * headers, its x-ms- headers, its path and its query, the last two lists sorted by name. */
#include "auth/azure_shared_key.h"

#include "base/digest.h"
#include "base/os.h"
#include "base/url.h"

#include <stdlib.h>
#include <time.h>

static int by_name(const void *a, const void *b) {
    return strcmp(((const pair *)a)->key, ((const pair *)b)->key);
}

static void write_sorted(buf *out, pairs *list) {
    if (list->count > 1)
        qsort(list->items, list->count, sizeof(pair), by_name);
    for (size_t i = 0; i < list->count; i++)
        buf_format(out, "\n%s:%s", list->items[i].key, list->items[i].value);
}

/* Not strftime, whose names follow the locale of a program that embeds us. */
static const char *http_date(arena *scope) {
    static const char days[] = "SunMonTueWedThuFriSat",
                      months[] = "JanFebMarAprMayJunJulAugSepOctNovDec";
    struct tm at = {0};
    time_t now = os->wall_ms() / 1000;
    gmtime_r(&now, &at);
    return text_format(scope, "%.3s, %02d %.3s %d %02d:%02d:%02d GMT",
                       &days[(size_t)at.tm_wday * 3], at.tm_mday, &months[(size_t)at.tm_mon * 3],
                       at.tm_year + 1900, at.tm_hour, at.tm_min, at.tm_sec);
}

static status write_headers(arena *work, buf *out, const http_request *request, error *err) {
    static const char *const standard[] = {"Content-MD5",         "Content-Type", "Date",
                                           "If-Modified-Since",   "If-Match",     "If-None-Match",
                                           "If-Unmodified-Since", "Range"};
    const pairs *headers = &request->headers;
    int64_t size =
        request->streamed_body ? request->streamed_body->size : (int64_t)request->body.size;
    buf_text(out, "\n\n\n"); /* no Content-Encoding, no Content-Language */
    if (size > 0)
        buf_int(out, size);
    for (size_t i = 0; i < COUNT_OF(standard); i++)
        buf_format(out, "\n%s", pairs_text(headers, standard[i], ""));
    pairs own = {0};
    for (size_t i = 0; i < headers->count; i++)
        if (text_starts_with(headers->items[i].key, "x-ms-"))
            TRY_ALLOC(pairs_add(work, &own, headers->items[i].key, headers->items[i].value), err);
    write_sorted(out, &own);
    return OK;
}

static status write_resource(arena *work, buf *out, const char *account, const char *text,
                             error *err) {
    url_parts url;
    TRY(url_parse(work, text, &url, err));
    buf_format(out, "\n/%s%s", account, url.path);
    text_list pieces = {0};
    pairs query = {0};
    TRY_ALLOC(text_split(work, url.query, '&', &pieces), err);
    for (size_t i = 0; i < pieces.count; i++) {
        const char *piece = pieces.items[i], *equals = strchrnul(piece, '=');
        buf value = buf_make(work, strlen(piece));
        url_decode(&value, slice_of(equals + (*equals != '\0')), false);
        TRY(buf_check(&value, "the query", err));
        TRY_ALLOC(pairs_add(work, &query,
                            slice_copy(work, (slice){piece, (size_t)(equals - piece)}),
                            buf_contents(&value).data),
                  err);
    }
    write_sorted(out, &query);
    return OK;
}

status azure_shared_key_sign(arena *scope, const char *account, const char *key,
                             http_request *request, error *err) {
    SCRATCH(work);
    slice secret;
    TRY_IN(base64_decode(&work, slice_of(key), &secret, err), err, "adls.account-key");
    TRY_ALLOC(pairs_set(scope, &request->headers, "x-ms-date", http_date(scope)), err);
    buf text = buf_make(&work, MIB);
    buf_text(&text, request->method);
    TRY(write_headers(&work, &text, request, err));
    TRY(write_resource(&work, &text, account, request->url, err));
    TRY(buf_check(&text, "the request to sign", err));
    digest mac;
    TRY_ALLOC(hmac_sha256(secret, buf_contents(&text), &mac), err);
    const char *signature =
        base64_encode(&work, (slice){(const char *)mac.bytes, sizeof mac.bytes});
    TRY_ALLOC(signature && pairs_set(scope, &request->headers, "Authorization",
                                     text_format(scope, "SharedKey %s:%s", account, signature)),
              err);
    return OK;
}
