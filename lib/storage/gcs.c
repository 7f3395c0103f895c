/* The storage driver for Google Cloud Storage. Its XML API is the S3 protocol, signed with HMAC
 * keys or sent with an OAuth2 token, so only the names and the default address differ. */
#include "storage/s3.h"

static void gcs_set_defaults(object_store *service) {
    service->region = "auto";
}

static void gcs_write_url(buf *out, const object_store *service, const location *object) {
    if (service->endpoint)
        s3_write_endpoint_url(out, service->endpoint,
                              service->addressing == ADDRESSING_VIRTUAL_HOST, object);
    else
        s3_write_endpoint_url(out, "https://storage.googleapis.com", false, object);
}

const storage_driver gcs_driver = {
    .scheme = "gs://",
    .spellings = (const char *const[]){"gs://", "gcs://", NULL},
    .has_buckets = true,
    .properties = {.endpoint = "gcs.service.host",
                   .configured = {.access_key = "gcs.access-key-id",
                                  .secret_key = "gcs.secret-access-key",
                                  .token = "gcs.oauth2.token"},
                   .vended = {.token = "gcs.oauth2.token"},
                   .vended_expiry = "gcs.oauth2.token-expires-at"},
    .providers =
        (const credential_provider *const[]){&properties_provider, GOOGLE_TOKEN_PROVIDERS, NULL},
    .may_be_public = true,
    .set_defaults = gcs_set_defaults,
    .write_url = gcs_write_url,
    S3_OPERATIONS,
};
