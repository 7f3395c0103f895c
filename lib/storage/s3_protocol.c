/* The S3 protocol, for the S3 and GCS drivers: how a request is signed, and the words of a listing
 * (ListObjectsV2). Uploads in parts are in s3_multipart.c. */
#include "storage/s3.h"

#include "auth/sigv4.h"
#include "base/url.h"

#include <stdio.h>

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

static status address(arena *scope, object_tries *tries, const object_call *call,
                      const credentials *keys, http_request *request, error *err) {
    object_store service = *tries->service;
    location target = *tries->object;
    if (call->on_bucket)
        target.path = "";
    region_name learned = s3_learned_region(&service, &target);
    if (*learned.text)
        service.region = learned.text;
    snprintf(tries->region.text, sizeof tries->region.text, "%s",
             service.region ? service.region : "us-east-1");
    buf url = buf_make(scope, 16 * LOCATION_MOST_BYTES);
    object_store_url(&url, &service, &target);
    if (call->query)
        buf_format(&url, "?%s", call->query);
    TRY(buf_finish(&url, "the URL", &request->url, err));
    if (target.store == STORE_S3)
        TRY(s3_add_encryption(scope, tries, call->purpose, &request->headers, err));
    if (keys->token)
        TRY_ALLOC(pairs_add(scope, &request->headers, "Authorization",
                            text_format(scope, "Bearer %s", keys->token)),
                  err);
    else if (keys->access_key && keys->secret_key)
        TRY(sigv4_sign(scope, keys, service.region, "s3", request, err));
    return OK;
}

static void write_listing_query(buf *query, const char *prefix, const char *token) {
    url_add_parameter(query, "list-type", "2");
    url_add_parameter(query, "encoding-type", "url");
    url_add_parameter(query, "prefix", prefix);
    if (token)
        url_add_parameter(query, "continuation-token", token);
}

static status read_listing(void *context, const char *path, const char *text, error *err) {
    listing_page *into = context;
    if (!text_starts_with(path, "ListBucketResult"))
        return OK;
    path += strlen("ListBucketResult");
    if (text_equal(path, "/Contents/Key"))
        TRY_ALLOC(into->current.key = text_copy(into->scope, text), err);
    else if (text_equal(path, "/Contents/Size"))
        slice_to_int64(slice_of(text), &into->current.size);
    else if (text_equal(path, "/Contents/LastModified"))
        time_parse(text, &into->current.modified_ms);
    else if (text_equal(path, "/NextContinuationToken"))
        TRY_ALLOC(into->next_token = text_copy(into->scope, text), err);
    else if (text_equal(path, "/IsTruncated"))
        into->truncated = text_equal(text, "true");
    else if (text_equal(path, "/EncodingType"))
        into->encoded = text_equal(text, "url");
    else if (*path == '\0')
        into->complete = true;
    return text_equal(path, "/Contents") ? listing_add_current(into, err) : OK;
}

const object_protocol s3_protocol = {
    .address = address,
    .relocate = s3_learn_region,
    .write_listing_query = write_listing_query,
    .read_listing = read_listing,
    .begin_upload = s3_begin_upload,
    .write_part_query = s3_write_part_query,
    .finish_upload = s3_finish_upload,
    .abort_upload = s3_abort_upload,
};
