/* Sends one request of the S3 protocol. Every try asks for credentials and is signed anew, so a
 * retry never carries expired keys or an old date. */
#include "storage/s3.h"

#include "auth/sigv4.h"
#include "base/url.h"
#include "base/xml.h"

static const size_t largest_error_reply = 64 * KIB;

void s3_write_endpoint_url(buf *out, const char *endpoint, bool virtual_hosts,
                           const location *object) {
    const char *host = virtual_hosts ? strstr(endpoint, "://") : NULL;
    if (host)
        buf_format(out, "%.*s://%s.%s", (int)(host - endpoint), endpoint, object->bucket, host + 3);
    else
        buf_text(out, endpoint);
    while (out->size > 0 && out->data[out->size - 1] == '/')
        out->data[--out->size] = '\0';
    if (!virtual_hosts)
        buf_format(out, "/%s", object->bucket);
    buf_char(out, '/');
    url_encode_path(out, slice_of(object->path));
}

static status keep_error_code(void *context, const char *path, const char *text, error *err) {
    (void)err;
    if (text_equal(path, "Error/Code"))
        buf_text(context, text);
    return OK;
}

/* Only the code is quoted: the rest of an error reply can echo the key and the signed headers. */
status s3_explain(const http_response *response, error *err) {
    SCRATCH(scope);
    buf code = buf_make(&scope, 64);
    error ignored;
    xml_walk(response->body, keep_error_code, &code, &ignored);
    const char *name = buf_contents(&code).data;
    if (response->code == 404 && !text_equal(name, "NoSuchBucket"))
        return FAIL(err, ERR_NOT_FOUND, "the file does not exist");
    status result = response->code == 404   ? ERR_CONFIG
                    : response->code >= 408 ? ERR_UNAVAILABLE
                                            : ERR_DENIED;
    error_set(err, result, "the store answered HTTP %d%s%s", response->code, *name ? " " : "",
              name);
    if (result == ERR_DENIED)
        error_advise(err, "check the storage keys, endpoint and region");
    return result;
}

typedef struct {
    arena *scope;
    const char *region;
    const http_request *request;
} unsigned_request;

static status sign_and_send(void *context, const credentials *keys, http_response *response,
                            error *err) {
    SCRATCH(work);
    const unsigned_request *plain = context;
    http_request request = *plain->request;
    request.headers = (pairs){0};
    TRY_ALLOC(pairs_merge(&work, &request.headers, &plain->request->headers), err);
    if (keys->token)
        TRY_ALLOC(pairs_add(&work, &request.headers, "Authorization",
                            text_format(&work, "Bearer %s", keys->token)),
                  err);
    else if (keys->access_key && keys->secret_key)
        TRY(sigv4_sign(&work, keys, plain->region, "s3", &request, err));
    return http_send(plain->scope, &request, response, err);
}

status s3_send_once(arena *scope, const storage *store, const location *object, const s3_call *call,
                    http_response *response, error *err) {
    SCRATCH(work);
    *response = (http_response){0};
    const object_store *service = storage_service_for(store, object);
    if (service->refusal)
        return FAIL(err, ERR_CONFIG, "%s", service->refusal);
    location target = *object;
    if (call->on_bucket)
        target.path = "";
    buf url = buf_make(&work, 16 * LOCATION_MOST_BYTES);
    object_store_url(&url, service, &target);
    if (call->query)
        buf_format(&url, "?%s", call->query);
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
    TRY(buf_finish(&url, "the URL", &request.url, err));
    if (call->range)
        TRY_ALLOC(pairs_add(&work, &request.headers, "Range", call->range), err);
    unsigned_request plain = {scope, service->region, &request};
    return credentials_send(&service->credentials, store->due, sign_and_send, &plain, response, err);
}

status s3_send(arena *scope, const storage *store, const location *object, const s3_call *call,
               http_response *response, error *err) {
    status result = OK;
    int attempt = 0;
    do
        result = s3_send_once(scope, store, object, call, response, err);
    while (http_wait_to_retry(result, response, attempt++, store->due));
    if (result == OK && response->code / 100 != 2 && !(response->code == 416 && call->range))
        result = s3_explain(response, err);
    if (result != OK)
        error_prefix(err, "%s %s", call->method, object->uri);
    return result;
}
