/* Parses URLs with libcurl's own parser, so that the host we check is the host it connects to, and
 * percent-encodes text. */
#include "base/url.h"

#include <arpa/inet.h>
#include <curl/curl.h>

static void free_handle(void *handle) {
    curl_url_cleanup(handle);
}

static status open_url(arena *work, const char *text, CURLU **handle, error *err) {
    *handle = curl_url();
    TRY_ALLOC(*handle && arena_defer(work, free_handle, *handle), err);
    bool is_http = strncasecmp(text, "http://", 7) == 0 || strncasecmp(text, "https://", 8) == 0;
    if (!is_http)
        return FAIL(err, ERR_INVALID, "the URL must start with http:// or https://");
    CURLUcode code = curl_url_set(*handle, CURLUPART_URL, text, CURLU_PATH_AS_IS);
    if (code != CURLUE_OK)
        return FAIL(err, ERR_INVALID, "the URL is malformed: %s", curl_url_strerror(code));
    return OK;
}

/* "" for a part that is absent. */
static const char *get_part(arena *scope, CURLU *handle, CURLUPart part) {
    char *text = NULL;
    if (curl_url_get(handle, part, &text, CURLU_NO_DEFAULT_PORT) == CURLUE_OUT_OF_MEMORY)
        return NULL;
    const char *copy = text_copy(scope, text);
    curl_free(text);
    return copy;
}

status url_parse(arena *scope, const char *text, url_parts *parts, error *err) {
    SCRATCH(work);
    CURLU *handle = NULL;
    TRY(open_url(&work, text, &handle, err));
    const char *user = get_part(&work, handle, CURLUPART_USER);
    const char *password = get_part(&work, handle, CURLUPART_PASSWORD);
    const char *host = get_part(&work, handle, CURLUPART_HOST);
    const char *port = get_part(&work, handle, CURLUPART_PORT);
    TRY_ALLOC(user && password && host && port, err);
    if (*user || *password)
        return FAIL(err, ERR_INVALID, "the URL must not contain a user name or password");
    parts->secure = text[4] != ':';
    TRY_ALLOC(parts->host = text_lower(scope, slice_of(host)), err);
    TRY_ALLOC(parts->authority = text_format(scope, "%s%s%s", parts->host, *port ? ":" : "", port),
              err);
    parts->origin = text_format(scope, "http%s://%s", parts->secure ? "s" : "", parts->authority);
    parts->path = get_part(scope, handle, CURLUPART_PATH);
    parts->query = get_part(scope, handle, CURLUPART_QUERY);
    TRY_ALLOC(parts->origin && parts->path && parts->query, err);
    return OK;
}

status url_resolve(arena *scope, const char *base, const char *reference, const char **resolved,
                   error *err) {
    SCRATCH(work);
    CURLU *handle = NULL;
    TRY(open_url(&work, base, &handle, err));
    if (curl_url_set(handle, CURLUPART_URL, reference, 0) != CURLUE_OK)
        return FAIL(err, ERR_MALFORMED, "the redirect's location is malformed");
    TRY_ALLOC(*resolved = get_part(scope, handle, CURLUPART_URL), err);
    return OK;
}

bool url_is_loopback(const url_parts *parts) {
    unsigned char address[4];
    return text_equal(parts->host, "localhost") || text_equal(parts->host, "[::1]") ||
           (inet_pton(AF_INET, parts->host, address) == 1 && address[0] == 127);
}

static void encode(buf *out, slice text, bool keep_slash) {
    static const char digits[] = "0123456789ABCDEF";
    for (size_t i = 0; i < text.size; i++) {
        unsigned char c = (unsigned char)text.data[i];
        bool plain = ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || (c >= '0' && c <= '9') ||
                     c == '-' || c == '.' || c == '_' || c == '~' || (c == '/' && keep_slash);
        if (plain)
            buf_char(out, (char)c);
        else
            buf_append(out, (char[]){'%', digits[c >> 4], digits[c & 15]}, 3);
    }
}

void url_encode(buf *out, slice text) {
    encode(out, text, false);
}

void url_encode_path(buf *out, slice text) {
    encode(out, text, true);
}

void url_add_parameter(buf *out, const char *key, const char *value) {
    if (out->size > 0 && out->data[out->size - 1] != '?')
        buf_char(out, '&');
    url_encode(out, slice_of(key));
    buf_char(out, '=');
    url_encode(out, slice_of(value));
}

static int hex_value(char c) {
    if (c >= '0' && c <= '9')
        return c - '0';
    return (c | 0x20) >= 'a' && (c | 0x20) <= 'f' ? (c | 0x20) - 'a' + 10 : -1;
}

bool url_decode(buf *out, slice text, bool plus_is_space) {
    for (size_t i = 0; i < text.size; i++) {
        char c = text.data[i];
        if (c == '%') {
            int high = i + 2 < text.size ? hex_value(text.data[i + 1]) : -1;
            int low = high >= 0 ? hex_value(text.data[i + 2]) : -1;
            if (low < 0)
                return false;
            c = (char)(high << 4 | low);
            i += 2;
        } else if (c == '+' && plus_is_space) {
            c = ' ';
        }
        buf_char(out, c);
    }
    return true;
}
