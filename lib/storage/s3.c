#include "storage/s3.h"

#include "base/url.h"
#include "base/xml.h"

static const size_t largest_error_reply = 64 * KIB;

void object_store_url(buf *out, const object_store *service, const location *object) {
    const char *endpoint = service->endpoint;
    const char *region = service->identity.region;
    if (endpoint && service->virtual_hosts && strstr(endpoint, "://")) {
        const char *host = strstr(endpoint, "://") + 3;
        buf_format(out, "%.*s%s.%s", (int)(host - endpoint), endpoint, object->bucket, host);
    } else if (endpoint) {
        buf_text(out, endpoint);
    } else if (object->store == STORE_GCS) {
        buf_text(out, "https://storage.googleapis.com");
    } else {
        /* A dot in the bucket's name would not match the provider's certificate. */
        bool in_host = !strchr(object->bucket, '.');
        buf_format(out, "https://%s%ss3.", in_host ? object->bucket : "", in_host ? "." : "");
        url_encode(out, slice_of(region ? region : "us-east-1"));
        buf_text(out, region && text_starts_with(region, "cn-") ? ".amazonaws.com.cn"
                                                                : ".amazonaws.com");
    }
    while (out->size > 0 && out->data[out->size - 1] == '/')
        out->data[--out->size] = '\0';
    bool bucket_in_host = endpoint ? service->virtual_hosts
                                   : object->store == STORE_S3 && !strchr(object->bucket, '.');
    if (!bucket_in_host)
        buf_format(out, "/%s", object->bucket);
    buf_char(out, '/');
    url_encode_path(out, slice_of(object->path));
}

static const object_store *service_for(const storage *store, const location *object) {
    const storage_grant *best = NULL;
    for (size_t i = 0; i < store->grants.count; i++) {
        const storage_grant *grant = &store->grants.items[i];
        if (text_starts_with(object->uri, grant->prefix) &&
            (!best || strlen(grant->prefix) > strlen(best->prefix)))
            best = grant;
    }
    return best ? &best->store : object->store == STORE_GCS ? &store->gcs : &store->s3;
}

static status keep_error_code(void *context, const char *path, const char *text, error *err) {
    (void)err;
    if (text_equal(path, "Error/Code"))
        buf_text(context, text);
    return OK;
}

/* Only the code is quoted: the rest of an error reply can echo the key and the signed headers. */
static status explain(arena *scope, const http_response *response, error *err) {
    buf code = buf_make(scope, 64);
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

static status prepare(arena *scope, const storage *store, const location *object,
                      const s3_call *call, http_request *request, error *err) {
    const object_store *service = service_for(store, object);
    if (service->refusal)
        return FAIL(err, ERR_CONFIG, "%s", service->refusal);
    location target = *object;
    if (call->on_bucket)
        target.path = "";
    buf url = buf_make(scope, 16 * LOCATION_MOST_BYTES);
    object_store_url(&url, service, &target);
    if (call->query)
        buf_format(&url, "?%s", call->query);
    *request =
        (http_request){.method = call->method,
                       .body = call->body,
                       .reply_limit = call->reply_limit > largest_error_reply ? call->reply_limit
                                                                              : largest_error_reply,
                       .due = store->due,
                       .tls = store->tls,
                       .repeatable = true};
    TRY(buf_finish(&url, "the URL", &request->url, err));
    if (call->range)
        TRY_ALLOC(pairs_add(scope, &request->headers, "Range", call->range), err);
    if (service->bearer_token)
        TRY_ALLOC(pairs_add(scope, &request->headers, "Authorization",
                            text_format(scope, "Bearer %s", service->bearer_token)),
                  err);
    else if (service->identity.access_key && service->identity.secret_key)
        TRY(sigv4_sign(scope, &service->identity, "s3", request, err));
    return OK;
}

static status exchange(arena *scope, const storage *store, const location *object,
                       const s3_call *call, http_response *response, error *err) {
    SCRATCH(work);
    http_request request;
    TRY(prepare(&work, store, object, call, &request, err));
    TRY(http_send_retrying(scope, &request, response, err));
    bool accepted = response->code / 100 == 2 || (response->code == 416 && call->range);
    return accepted ? OK : explain(&work, response, err);
}

status s3_send(arena *scope, const storage *store, const location *object, const s3_call *call,
               http_response *response, error *err) {
    TRY_IN(exchange(scope, store, object, call, response, err), err, "%s %s", call->method,
           object->uri);
    return OK;
}
