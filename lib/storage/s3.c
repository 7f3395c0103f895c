/* The storage driver for Amazon S3 and the stores that copy its protocol, and the operations that
 * take one request. Ranges are in s3_range.c, listings in s3_list.c. */
#include "storage/s3.h"

#include "auth/sigv4.h"
#include "base/os.h"
#include "base/url.h"

#include <stdlib.h>

/* A smaller body is read into memory once, where streaming would read it twice: to sign and send.
 */
static const int64_t smallest_streamed_body = 8 * MIB;

status s3_read(arena *scope, const storage *store, const location *file, size_t limit,
               slice *contents, error *err) {
    http_response response;
    TRY(s3_send(scope, store, file, &(s3_call){.method = "GET", .reply_limit = limit}, &response,
                err));
    if (response.body.size > limit)
        return FAIL(err, ERR_LIMIT, "%s is over the size limit of %zu bytes", file->uri, limit);
    *contents = response.body;
    return OK;
}

status s3_read_tail(arena *scope, const storage *store, const location *file, size_t size,
                    slice *contents, int64_t *file_size, error *err) {
    s3_call call = {.method = "GET", .reply_limit = size};
    TRY_ALLOC(call.range = text_format(scope, "bytes=-%zu", size), err);
    http_response response;
    TRY(s3_send(scope, store, file, &call, &response, err));
    size_t got = response.code == 416 ? 0 : response.body.size; /* 416: an empty object */
    *file_size = (int64_t)got;
    const char *range = pairs_get_any_case(&response.headers, "Content-Range");
    const char *total = range ? strrchr(range, '/') : NULL;
    if (response.code == 206 && !(total && slice_to_int64(slice_of(total + 1), file_size)))
        return FAIL(err, ERR_MALFORMED, "%s came without its size", file->uri);
    size_t wanted = (uint64_t)*file_size < size ? (size_t)*file_size : size;
    if (*file_size < 0 || got < wanted)
        return FAIL(err, ERR_MALFORMED, "the end of %s came incomplete", file->uri);
    *contents = (slice){response.body.data + got - wanted, wanted};
    return OK;
}

status s3_stat(const storage *store, const location *file, stored_file *info, error *err) {
    *info = (stored_file){.where = *file};
    SCRATCH(scope);
    http_response response;
    TRY(s3_send(&scope, store, file, &(s3_call){.method = "HEAD"}, &response, err));
    const char *length = pairs_get_any_case(&response.headers, "Content-Length");
    const char *modified = pairs_get_any_case(&response.headers, "Last-Modified");
    if (!slice_to_int64(slice_of(length), &info->size))
        return FAIL(err, ERR_MALFORMED, "%s came without its size", file->uri);
    if (!modified || !time_parse(modified, &info->modified_ms))
        info->modified_ms = os->wall_ms();
    return OK;
}

static status send_for_status(const storage *store, const location *file, s3_call call,
                              error *err) {
    SCRATCH(scope);
    http_response response;
    return s3_send(&scope, store, file, &call, &response, err);
}

status s3_create(const storage *store, const location *file, slice contents, error *err) {
    return send_for_status(store, file, (s3_call){.method = "PUT", .body = contents}, err);
}

status s3_create_from(const storage *store, const location *file, const byte_source *contents,
                      error *err) {
    if (contents->size >= smallest_streamed_body)
        return send_for_status(store, file, (s3_call){.method = "PUT", .streamed_body = contents},
                               err);
    SCRATCH(scope);
    size_t size = (size_t)contents->size;
    char *body = arena_alloc(&scope, size + 1);
    TRY_ALLOC(body, err);
    TRY(contents->read(contents->context, 0, body, size, err));
    return s3_create(store, file, (slice){body, size}, err);
}

status s3_remove(const storage *store, const location *file, error *err) {
    return send_for_status(store, file, (s3_call){.method = "DELETE"}, err);
}

static void s3_set_defaults(object_store *service) {
    static const char *const variables[] = {"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"};
    for (size_t i = 0; i < COUNT_OF(variables) && !service->endpoint; i++) {
        const char *value = getenv(variables[i]);
        service->endpoint = value && *value ? value : NULL;
    }
    service->region = aws_region_or_default(service->region);
}

static void s3_write_url(buf *out, const object_store *service, const location *object) {
    if (service->endpoint) {
        s3_write_endpoint_url(out, service->endpoint, service->virtual_hosts, object);
        return;
    }
    const char *region = service->region ? service->region : "us-east-1";
    /* A dot in the bucket's name would not match Amazon's certificate. */
    bool in_host = !strchr(object->bucket, '.');
    buf_format(out, "https://%s%ss3.", in_host ? object->bucket : "", in_host ? "." : "");
    url_encode(out, slice_of(region));
    buf_format(out, ".amazonaws.com%s/%s%s", text_starts_with(region, "cn-") ? ".cn" : "",
               in_host ? "" : object->bucket, in_host ? "" : "/");
    url_encode_path(out, slice_of(object->path));
}

const storage_driver s3_driver = {
    .scheme = "s3://",
    .spellings = (const char *const[]){"s3://", "s3a://", "s3n://", NULL},
    .has_buckets = true,
    .properties = {.endpoint = "s3.endpoint",
                   .regions = {"s3.region", "client.region"},
                   .path_style = "s3.path-style-access",
                   .configured = {.access_key = "s3.access-key-id",
                                  .secret_key = "s3.secret-access-key",
                                  .session_token = "s3.session-token"},
                   .vended = {.access_key = "s3.access-key-id",
                              .secret_key = "s3.secret-access-key",
                              .session_token = "s3.session-token"},
                   .vended_expiry = "s3.session-token-expires-at-ms"},
    .providers = aws_providers,
    .may_be_public = true,
    .set_defaults = s3_set_defaults,
    .write_url = s3_write_url,
    S3_OPERATIONS,
};
