/* Hashes, MACs, RSA signatures and base64, as thin wrappers over OpenSSL. */
#include "base/digest.h"

#include <limits.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/pem.h>

bool sha256(slice data, digest *out) {
    return EVP_Digest(data.data, data.size, out->bytes, NULL, EVP_sha256(), NULL) == 1;
}

static status add_to_hash(void *hash, slice bytes, error *err) {
    TRY_ALLOC(EVP_DigestUpdate(hash, bytes.data, bytes.size) == 1, err);
    return OK;
}

static void free_hash(void *hash) {
    EVP_MD_CTX_free(hash);
}

static status hash_source(const EVP_MD *kind, const byte_source *data, digest *out, error *err) {
    SCRATCH(scope);
    EVP_MD_CTX *hash = EVP_MD_CTX_new();
    TRY_ALLOC(hash && arena_defer(&scope, free_hash, hash) && EVP_DigestInit(hash, kind) == 1, err);
    TRY(stream_copy(data, (byte_sink){add_to_hash, hash}, err));
    TRY_ALLOC(EVP_DigestFinal(hash, out->bytes, NULL) == 1, err);
    return OK;
}

status sha256_of_source(const byte_source *data, digest *out, error *err) {
    return hash_source(EVP_sha256(), data, out, err);
}

status md5_base64(arena *scope, const byte_source *data, const char **out, error *err) {
    digest hash;
    unsigned size = 0;
    *out = NULL;
    if (EVP_Digest("", 0, hash.bytes, &size, EVP_md5(), NULL) != 1) {
        ERR_clear_error();
        return OK;
    }
    TRY(hash_source(EVP_md5(), data, &hash, err));
    TRY_ALLOC(*out = base64_encode(scope, (slice){(const char *)hash.bytes, size}), err);
    return OK;
}

bool hmac_sha256(slice key, slice data, digest *out) {
    return HMAC(EVP_sha256(), key.data, (int)key.size, (const uint8_t *)data.data, data.size,
                out->bytes, NULL) != NULL;
}

digest_text digest_hex(const digest *value) {
    static const char digits[] = "0123456789abcdef";
    digest_text result = {{0}};
    for (size_t i = 0; i < sizeof value->bytes; i++) {
        result.text[2 * i] = digits[value->bytes[i] >> 4];
        result.text[2 * i + 1] = digits[value->bytes[i] & 15];
    }
    return result;
}

status rsa_sha256_sign(arena *scope, slice pem, slice data, slice *signature, error *err) {
    size_t size = 2048; /* enough for a key of 16,384 bits */
    uint8_t *bytes = arena_alloc(scope, size);
    TRY_ALLOC(bytes, err);
    BIO *source = BIO_new_mem_buf(pem.data, (int)pem.size);
    /* The empty passphrase keeps OpenSSL from asking for one on the terminal. */
    EVP_PKEY *key = source ? PEM_read_bio_PrivateKey(source, NULL, NULL, "") : NULL;
    EVP_MD_CTX *signer = EVP_MD_CTX_new();
    bool made = key && signer && EVP_PKEY_base_id(key) == EVP_PKEY_RSA &&
                EVP_DigestSignInit(signer, NULL, EVP_sha256(), NULL, key) == 1 &&
                EVP_DigestSign(signer, bytes, &size, (const uint8_t *)data.data, data.size) == 1;
    EVP_MD_CTX_free(signer);
    EVP_PKEY_free(key);
    BIO_free(source);
    ERR_clear_error();
    *signature = (slice){(const char *)bytes, size};
    return made ? OK : FAIL(err, ERR_INVALID, "the key is not an unencrypted RSA key in PEM form");
}

char *base64_encode(arena *scope, slice data) {
    char *text = data.size < INT_MAX / 2 ? arena_alloc(scope, (data.size + 2) / 3 * 4 + 1) : NULL;
    if (text)
        EVP_EncodeBlock((uint8_t *)text, (const uint8_t *)data.data, (int)data.size);
    return text;
}

status base64_decode(arena *scope, slice text, slice *bytes, error *err) {
    uint8_t *data = arena_alloc(scope, text.size + 1);
    TRY_ALLOC(data, err);
    int size = text.size > 0 && text.size < INT_MAX
                   ? EVP_DecodeBlock(data, (const uint8_t *)text.data, (int)text.size)
                   : 0;
    if (size < 0)
        return FAIL(err, ERR_CONFIG, "it is not base64");
    /* OpenSSL decodes the padding too. */
    for (size_t i = 1; i <= 2 && size > 0 && text.data[text.size - i] == '='; i++)
        size--;
    *bytes = (slice){(const char *)data, (size_t)size};
    return OK;
}
