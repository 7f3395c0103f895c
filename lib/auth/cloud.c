/* The plumbing of the clouds' providers. A request here has a limit of its own, so that a silent
 * service is noticed soon even during an upload whose deadline is an hour away. */
#include "auth/cloud.h"

#include "base/file.h"
#include "config/ini.h"

#include <stdlib.h>
#include <strings.h>

enum {
    PROBE_TIMEOUT_MS = 1000,
    REQUEST_TIMEOUT_MS = 20 * 1000
};

const char *environment_value(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

bool environment_flag(const char *name) {
    const char *value = environment_value(name);
    return value && strcasecmp(value, "true") == 0;
}

status cloud_read_file(arena *scope, const char *path, bool is_optional, const char **text,
                       error *err) {
    slice contents;
    status result = file_read(scope, path, MIB, &contents, err);
    if (is_optional && (result == ERR_NOT_FOUND || result == ERR_DENIED))
        return err->code = ERR_NOT_FOUND;
    if (result != OK)
        return result == ERR_MEMORY ? result : (err->code = ERR_CONFIG);
    TRY_IN(text_decode_file(scope, contents, &contents, err), err, "%s", path);
    if (contents.size && memchr(contents.data, '\0', contents.size))
        return FAIL(err, ERR_CONFIG, "%s has a NUL character; save it as UTF-8", path);
    TRY_ALLOC(*text = slice_copy(scope, contents), err);
    return OK;
}

status cloud_read_token(arena *scope, const char *path, const char **token, error *err) {
    TRY(cloud_read_file(scope, path, false, token, err));
    TRY_ALLOC(*token = slice_copy(scope, slice_trim(slice_of(*token))), err);
    return **token
               ? OK
               : FAIL(err, ERR_CONFIG, "the token file %s is empty; check what writes it", path);
}

const char *cloud_url(arena *scope, const char *base, const char *path) {
    int size = (int)strlen(base);
    while (size > 0 && base[size - 1] == '/')
        size--;
    return text_format(scope, "%.*s%s", size, base, path);
}

deadline cloud_deadline(deadline due) {
    return deadline_earlier(due, deadline_in(REQUEST_TIMEOUT_MS));
}

http_request cloud_request(const credential_source *source, const char *method, const char *url,
                           deadline due) {
    return (http_request){.method = method,
                          .url = url,
                          .reply_limit = MIB,
                          .due = cloud_deadline(due),
                          .tls = source->login.tls,
                          .repeatable = true};
}

http_request metadata_request(const credential_source *source, const char *method, const char *url,
                              deadline due) {
    http_request request = cloud_request(source, method, url, due);
    request.direct = true;
    return request;
}

status metadata_probe(arena *scope, http_request request, http_response *response, error *err) {
    request.due = deadline_earlier(request.due, deadline_in(PROBE_TIMEOUT_MS));
    status result = http_send(scope, &request, response, err);
    return result == ERR_TIMEOUT || result == ERR_UNAVAILABLE
               ? FAIL(err, ERR_NOT_FOUND, "no answer")
               : result;
}

status cloud_refusal(int code) {
    return code >= 500 || code == 429 ? ERR_UNAVAILABLE : ERR_DENIED;
}

status cloud_lifetime(const char *expiry, int64_t *lifetime_ms, error *err) {
    int64_t expires_ms = 0;
    if (!expiry || !time_parse(expiry, &expires_ms))
        return FAIL(err, ERR_MALFORMED, "the reply has no valid time of expiry");
    *lifetime_ms = expires_ms - os->wall_ms();
    return OK;
}
