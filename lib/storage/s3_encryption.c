/* Asks S3 to encrypt what we write, as Iceberg's s3.sse.* properties say: those of the config, or
 * else of the catalog. With the type "custom" the key is ours, and every read must present it. */
#include "storage/s3.h"

#include "base/digest.h"

#include <strings.h>

#define HEADER "x-amz-server-side-encryption"

static status add_own_key(arena *scope, const char *key, pairs *headers, error *err) {
    slice bytes;
    TRY_IN(base64_decode(scope, slice_of(key), &bytes, err), err, "s3.sse.key");
    if (bytes.size != 32)
        return FAIL(err, ERR_CONFIG, "s3.sse.type = custom needs s3.sse.key: 32 bytes in base64");
    const char *md5 = NULL;
    byte_source source = slice_as_source(&bytes);
    TRY(md5_base64(scope, &source, &md5, err));
    if (!md5)
        return FAIL(err, ERR_UNSUPPORTED, "s3.sse.type = custom needs MD5, which OpenSSL forbids");
    TRY_ALLOC(pairs_add(scope, headers, HEADER "-customer-algorithm", "AES256") &&
                  pairs_add(scope, headers, HEADER "-customer-key", key) &&
                  pairs_add(scope, headers, HEADER "-customer-key-md5", md5),
              err);
    return OK;
}

status s3_add_encryption(arena *scope, const object_tries *tries, call_purpose purpose,
                         pairs *headers, error *err) {
    const storage *store = tries->store;
    const pairs *granted = &tries->service->credentials.settings;
    const pairs *from = pairs_get(&store->properties, "s3.sse.type") ? &store->properties
                        : pairs_get(granted, "s3.sse.type")          ? granted
                                                                     : &store->stated;
    const char *type = pairs_text(from, "s3.sse.type", "none"),
               *key = pairs_get(from, "s3.sse.key");
    if (strcasecmp(type, "custom") == 0 && purpose != CALL_OTHER) {
        if (from == &store->properties &&
            !text_equal(tries->service->endpoint, store->services[STORE_S3].endpoint))
            return FAIL(err, ERR_CONFIG,
                        "the catalog keeps this table at an endpoint that the config does not "
                        "name; if it may have s3.sse.key, set s3.endpoint");
        return add_own_key(scope, key, headers, err);
    }
    if (purpose != CALL_CREATE || strcasecmp(type, "none") == 0)
        return OK;
    const char *kms = strcasecmp(type, "kms") == 0        ? "aws:kms"
                      : strcasecmp(type, "dsse-kms") == 0 ? "aws:kms:dsse"
                                                          : NULL;
    if (!kms && strcasecmp(type, "s3") != 0)
        return FAIL(err, ERR_UNSUPPORTED,
                    "s3.sse.type is '%.40s'; set it to s3, kms, dsse-kms, custom or none", type);
    TRY_ALLOC(pairs_add(scope, headers, HEADER, kms ? kms : "AES256"), err);
    if (kms && key)
        TRY_ALLOC(pairs_add(scope, headers, HEADER "-aws-kms-key-id", key), err);
    return OK;
}
