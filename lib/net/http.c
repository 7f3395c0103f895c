/* What every HTTP request goes through, whatever the transport: the checks before it is sent, its
 * line in the trace, and the rule for when to try again. */
#include "net/http.h"

#include "base/os.h"
#include "base/trace.h"
#include "net/retry_after.h"

#include <inttypes.h>

enum {
    MOST_TRIES = 6,
    FIRST_BACKOFF_MS = 50,
    LONGEST_BACKOFF_MS = 2000
};

static bool is_token(const char *name) {
    static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                  "0123456789!#$%&'*+-.^_`|~";
    return *name && name[strspn(name, allowed)] == '\0';
}

/* Appends `url` without the parts that can hold a secret: the user and the query's values. */
static void write_safe_url(buf *out, const char *url) {
    const char *host = strstr(url, "://");
    host = host ? host + strlen("://") : url;
    buf_append(out, url, (size_t)(host - url));
    const char *at = memrchr(host, '@', strcspn(host, "/?#"));
    const char *rest = at ? at + 1 : host;
    size_t size = strcspn(rest, "?#");
    buf_append(out, rest, size);
    for (rest += size; *rest == '?' || *rest == '&'; rest += 1 + strcspn(rest + 1, "&#")) {
        size = 1 + strcspn(rest + 1, "=&#");
        buf_format(out, "%.*s*", rest[size] == '=' ? (int)size + 1 : 1, rest);
    }
}

static void trace_exchange(const http_request *request, const http_response *response,
                           const error *failure, int64_t began_us) {
    SCRATCH(scope);
    buf url = buf_make(&scope, SIZE_MAX / 4);
    write_safe_url(&url, request->url);
    double ms = (double)(os->monotonic_us() - began_us) / 1000;
    if (failure)
        TRACE("http", "%s %.700s: failed in %.1f ms: %s", request->method, buf_contents(&url).data,
              ms, failure->message);
    else
        TRACE("http", "%s %.700s: %d in %.1f ms", request->method, buf_contents(&url).data,
              response->code, ms);
}

status http_send(arena *scope, const http_request *request, http_response *response, error *err) {
    *response = (http_response){.body = buf_contents(&(buf){0})};
    for (size_t i = 0; i < request->headers.count; i++) {
        const pair *header = &request->headers.items[i];
        if (!is_token(header->key) || strpbrk(header->value, "\r\n"))
            return FAIL(err, ERR_INVALID, "the header '%s' has a character that HTTP forbids",
                        header->key);
    }
    if (deadline_left_ms(request->due) == 0)
        return FAIL(err, ERR_TIMEOUT, "timed out: the deadline passed before the request was sent");
    int64_t began_us = trace_is_on() ? os->monotonic_us() : 0;
    status result = os->http(scope, request, response, err);
    if (began_us)
        trace_exchange(request, response, result == OK ? NULL : err, began_us);
    /* A transport that cannot stream, such as the simulation's, has kept the whole body. */
    const byte_sink *sink = request->reply_sink;
    if (result == OK && sink && response->code / 100 == 2 && response->body.size > 0)
        return sink->write(sink->context, response->body, err);
    return result;
}

int64_t retry_after_ms(const http_response *response) {
    const char *text = pairs_get_any_case(&response->headers, "Retry-After");
    int64_t number = 0;
    if (slice_to_int64(slice_of(text), &number))
        return number < 0 ? 0 : (number < INT32_MAX ? number : INT32_MAX) * 1000;
    return text && time_parse(text, &number) ? number - os->wall_ms() : 0;
}

bool http_wait_to_retry(status result, const http_response *response, int attempt, deadline due) {
    int code = response->code;
    bool temporary = result == OK ? code == 408 || code == 429 || code == 500 || code == 502 ||
                                        code == 503 || code == 504
                                  : result == ERR_UNAVAILABLE;
    if (!temporary)
        return false;
    if (attempt + 1 >= MOST_TRIES) {
        TRACE("retry", "giving up after %d tries", MOST_TRIES);
        return false;
    }
    int64_t asked = result == OK ? retry_after_ms(response) : 0;
    int64_t wait_ms =
        (asked > 0 ? asked : 0) + backoff_ms(attempt, FIRST_BACKOFF_MS, LONGEST_BACKOFF_MS);
    bool again = sleep_before(due, wait_ms);
    if (again)
        TRACE("retry", "try %d of %d, after waiting %" PRId64 " ms", attempt + 2, MOST_TRIES,
              wait_ms);
    else
        TRACE("retry", "giving up: a wait of %" PRId64 " ms would pass the deadline", wait_ms);
    return again;
}

status http_send_retrying(arena *scope, const http_request *request, http_response *response,
                          error *err) {
    for (int attempt = 0;; attempt++) {
        status result = http_send(scope, request, response, err);
        if (!request->repeatable || !http_wait_to_retry(result, response, attempt, request->due))
            return result;
    }
}
