/* The first 128 bits of a SHA-256, in hex: the name that a derived file or a cache entry takes from
 * what it is made of. */
#ifndef ICEFENCE_TABLE_FINGERPRINT_H
#define ICEFENCE_TABLE_FINGERPRINT_H

#include "base/buf.h"
#include "base/digest.h"

typedef struct {
    char text[33];
} fingerprint;

static inline status fingerprint_of(slice bytes, fingerprint *out, error *err) {
    digest hash;
    TRY_ALLOC(sha256(bytes, &hash), err);
    *out = (fingerprint){0};
    memcpy(out->text, digest_hex(&hash).text, sizeof out->text - 1);
    return OK;
}

static inline status fingerprint_of_buf(const buf *in, fingerprint *out, error *err) {
    TRY(buf_check(in, "the table's description", err));
    return fingerprint_of(buf_contents(in), out, err);
}

#endif
