/* Sends one request to an object store, and decides whether to try again. Every try asks for
 * credentials and is signed anew, so a retry never carries expired keys or an old date. Keys that
 * the store refuses are renewed by credentials_send.
 *
 * A redirect's Location is never followed: it could take our credentials to any host. */
#include "storage/object.h"

#include "base/digest.h"
#include "base/xml.h"

static const size_t largest_error_reply = 64 * KIB;

typedef struct {
    char text[64];
} error_code;

/* Only the code is ever quoted: the rest of a reply can echo the key and the signed headers. */
static error_code code_of(const http_response *response) {
    SCRATCH(scope);
    const char *name = pairs_get_any_case(&response->headers, "x-ms-error-code");
    if (!name)
        name = xml_find(&scope, response->body, "Error/Code");
    error_code code = {""};
    if (name && strlen(name) < sizeof code.text)
        memcpy(code.text, name, strlen(name));
    return code;
}

bool object_error_is_temporary(const char *code) {
    /* The last three say that the body was damaged on its way. */
    static const char *const codes[] = {"RequestTimeout",     "SlowDown",         "InternalError",
                                        "ServiceUnavailable", "OperationAborted", "IncompleteBody",
                                        "BadDigest",          "Md5Mismatch"};
    for (size_t i = 0; i < COUNT_OF(codes); i++)
        if (text_equal(code, codes[i]))
            return true;
    return false;
}

status object_explain(const http_response *response, error *err) {
    error_code code = code_of(response);
    const char *name = code.text;
    bool lost_upload = text_equal(name, "NoSuchUpload");
    bool lacks_bucket = text_equal(name, "NoSuchBucket") || text_equal(name, "ContainerNotFound");
    if (response->code == 404 && !lacks_bucket && !lost_upload)
        return FAIL(err, ERR_NOT_FOUND, "the file does not exist");
    if (response->code == 405)
        return FAIL(
            err, ERR_UNSUPPORTED,
            "the store does not allow this request (HTTP 405); S3 Tables allows no listing, "
            "so name each file");
    bool passes = response->code >= 408 || lost_upload || object_error_is_temporary(name);
    bool moved = response->code / 100 == 3;
    status result = passes ? ERR_UNAVAILABLE : lacks_bucket || moved ? ERR_CONFIG : ERR_DENIED;
    error_set(err, result, "the store answered HTTP %d%s%s", response->code, *name ? " " : "",
              name);
    const char *region = pairs_get_any_case(&response->headers, "x-amz-bucket-region");
    if (moved)
        error_advise(err, "the bucket is %s%.40s, so set its own endpoint in the config",
                     region ? "in " : "elsewhere", region ? region : "");
    else if (text_equal(name, "ExpiredToken"))
        error_advise(err, "renew the storage keys");
    else if (result == ERR_DENIED)
        error_advise(err, "check the storage keys, endpoint and region");
    return result;
}

typedef struct {
    arena *scope;
    object_tries *tries;
    const object_call *call;
} exchange;

static status send_with(void *context, const credentials *keys, http_response *response,
                        error *err) {
    SCRATCH(work);
    const exchange *next = context;
    const object_call *call = next->call;
    const storage *store = next->tries->store;
    size_t limit = call->reply_limit;
    http_request request = {.method = call->method,
                            .body = call->body,
                            .streamed_body = call->streamed_body,
                            .reply_sink = call->reply_sink,
                            .reply_limit =
                                limit > largest_error_reply ? limit : largest_error_reply,
                            .due = store->due,
                            .tls = store->tls,
                            .repeatable = true};
    if (call->range)
        TRY_ALLOC(pairs_add(&work, &request.headers, "Range", call->range), err);
    if (call->body_md5)
        TRY_ALLOC(pairs_add(&work, &request.headers, "Content-MD5", call->body_md5), err);
    TRY(protocol_of(next->tries->object)->address(&work, next->tries, call, keys, &request, err));
    return http_send(next->scope, &request, response, err);
}

status object_try(arena *scope, object_tries *tries, const object_call *call,
                  http_response *response, error *err) {
    *response = (http_response){0};
    const object_store *service = tries->service = storage_service_for(tries->store, tries->object);
    if (service->refusal)
        return FAIL(err, ERR_CONFIG, "%s", service->refusal);
    TRY(credentials_send(&service->credentials, tries->store->due, send_with,
                         &(exchange){scope, tries, call}, response, err));
    /* S3 says 200 before it has joined the parts, and so reports a failure in the body alone. */
    if (call->purpose == CALL_FINISH && response->code == 200 && *code_of(response).text)
        response->code = 400;
    return OK;
}

bool object_should_retry(object_tries *tries, status result, const http_response *response) {
    if (result == OK && response->code >= 300 && response->code != 404) {
        const object_protocol *protocol = protocol_of(tries->object);
        if (!tries->moved && protocol->relocate && protocol->relocate(tries, response)) {
            tries->moved = true;
            return true;
        }
        if (response->code < 429 && object_error_is_temporary(code_of(response).text))
            result = ERR_UNAVAILABLE;
    }
    return http_wait_to_retry(result, response, tries->failures++, tries->store->due);
}

status object_send(arena *scope, const storage *store, const location *object,
                   const object_call *call, http_response *response, error *err) {
    object_tries tries = {.store = store, .object = object};
    status result = OK;
    do
        result = object_try(scope, &tries, call, response, err);
    while (object_should_retry(&tries, result, response));
    if (result == OK && response->code / 100 != 2 && !(response->code == 416 && call->range))
        result = object_explain(response, err);
    if (result != OK)
        error_prefix(err, "%s %s", call->method, object->uri);
    return result;
}

status object_send_checked(arena *scope, const storage *store, const location *object,
                           object_call call, http_response *response, error *err) {
    byte_source held = slice_as_source(&call.body);
    *response = (http_response){0};
    TRY(md5_base64(scope, call.streamed_body ? call.streamed_body : &held, &call.body_md5, err));
    return object_send(scope, store, object, &call, response, err);
}
