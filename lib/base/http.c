#include "base/http.h"

#include "base/os.h"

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
    return os->http(scope, request, response, err);
}

static int64_t retry_after_ms(const http_response *response) {
    const char *text = pairs_get_any_case(&response->headers, "Retry-After");
    int64_t number = 0;
    if (slice_to_int64(slice_of(text), &number))
        return number < 0 ? 0 : (number < INT32_MAX ? number : INT32_MAX) * 1000;
    return text && time_parse(text, &number) ? number - os->wall_ms() : 0;
}

bool http_wait_to_retry(status result, const http_response *response, int attempt, deadline due) {
    int code = response->code;
    bool passing = result == OK ? code == 408 || code == 429 || code == 500 || code == 502 ||
                                      code == 503 || code == 504
                                : result == ERR_UNAVAILABLE;
    if (!passing || attempt + 1 >= MOST_TRIES)
        return false;
    int64_t asked = result == OK ? retry_after_ms(response) : 0;
    return sleep_before(due, (asked > 0 ? asked : 0) +
                                 backoff_ms(attempt, FIRST_BACKOFF_MS, LONGEST_BACKOFF_MS));
}

status http_send_retrying(arena *scope, const http_request *request, http_response *response,
                          error *err) {
    for (int attempt = 0;; attempt++) {
        status result = http_send(scope, request, response, err);
        if (!request->repeatable || !http_wait_to_retry(result, response, attempt, request->due))
            return result;
    }
}
