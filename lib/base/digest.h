/* SHA-256 and what is built on it. Those that return false or NULL do so only when memory runs out.
 */
#ifndef ICEFENCE_BASE_DIGEST_H
#define ICEFENCE_BASE_DIGEST_H

#include "base/stream.h"

typedef struct {
    uint8_t bytes[32];
} digest;

typedef struct {
    char text[65];
} digest_text;

bool sha256(slice data, digest *out);
status sha256_of_source(const byte_source *data, digest *out, error *err);
bool hmac_sha256(slice key, slice data, digest *out);
digest_text digest_hex(const digest *value);

/* RSASSA-PKCS1-v1_5 with a PEM private key. Fails with ERR_INVALID if that is not such a key. */
status rsa_sha256_sign(arena *scope, slice pem, slice data, slice *signature, error *err);

/* The checksum that stores know as Content-MD5. NULL where OpenSSL forbids MD5, as under FIPS. */
status md5_base64(arena *scope, const byte_source *data, const char **out, error *err);

char *base64_encode(arena *scope, slice data);

/* For keys in settings: anything but padded base64 is ERR_CONFIG, and is not quoted. */
status base64_decode(arena *scope, slice text, slice *bytes, error *err);

#endif
