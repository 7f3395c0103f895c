/* The storage driver for Amazon S3 and the stores that copy its protocol: its property names, and
 * the address of an object. */
#include "storage/s3.h"

#include "auth/sigv4.h"
#include "base/url.h"

#include <stdlib.h>

static void s3_set_defaults(object_store *service) {
    static const char *const variables[] = {"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"};
    for (size_t i = 0; i < COUNT_OF(variables) && !service->endpoint; i++) {
        const char *value = getenv(variables[i]);
        service->endpoint = value && *value ? value : NULL;
    }
    service->region = aws_region_or_default(service->region);
}

static bool is_amazon(const char *endpoint) {
    SCRATCH(scope);
    url_parts url;
    error ignored;
    return url_parse(&scope, endpoint, &url, &ignored) == OK &&
           (text_starts_with(url.host, "s3.") || text_starts_with(url.host, "s3-")) &&
           (text_ends_with(url.host, ".amazonaws.com") ||
            text_ends_with(url.host, ".amazonaws.com.cn"));
}

/* Amazon prefers the bucket in the host name; other stores often have no such names. A bucket with
 * a dot would not match the certificate, and old ones have characters that a host name cannot. */
static bool bucket_goes_in_host(const object_store *service, const char *bucket) {
    if (service->endpoint && service->addressing == ADDRESSING_VIRTUAL_HOST)
        return true;
    return service->addressing != ADDRESSING_PATH &&
           !bucket[strspn(bucket, "abcdefghijklmnopqrstuvwxyz0123456789-")] &&
           (!service->endpoint || is_amazon(service->endpoint));
}

static void s3_write_url(buf *out, const object_store *service, const location *object) {
    bool in_host = bucket_goes_in_host(service, object->bucket);
    if (service->endpoint) {
        s3_write_endpoint_url(out, service->endpoint, in_host, object);
        return;
    }
    const char *region = service->region ? service->region : "us-east-1";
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
    .remove_many = s3_remove_many,
};
