/* A growing buffer with a cap. A failed append is remembered and later ones do nothing, so a run of
 * appends needs one buf_check at its end. */
#ifndef ICEFENCE_BASE_BUF_H
#define ICEFENCE_BASE_BUF_H

#include "base/text.h"

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)

/* Readable bytes that always follow a buffer's contents, starting with a NUL. */
enum {
    BUF_PADDING = 64
};

typedef struct {
    char *data; /* NULL until the first append */
    size_t size;
    size_t capacity;
    size_t limit;
    arena *scope;
    status failure;
} buf;

static inline buf buf_make(arena *scope, size_t limit) {
    return (buf){.scope = scope, .limit = limit};
}

/* Makes room for `size` more bytes and returns where they go, or NULL. Follow with buf_advance. */
char *buf_reserve(buf *out, size_t size);

static inline void buf_advance(buf *out, size_t size) {
    out->size += size;
    out->data[out->size] = '\0';
}

static inline void buf_append(buf *out, const void *data, size_t size) {
    bool fits = out->failure == OK && size < out->capacity - out->size;
    char *end = fits ? out->data + out->size : buf_reserve(out, size);
    if (end && size) {
        memcpy(end, data, size);
        buf_advance(out, size);
    }
}

static inline void buf_slice(buf *out, slice bytes) {
    buf_append(out, bytes.data, bytes.size);
}

static inline void buf_text(buf *out, const char *text) {
    buf_append(out, text, strlen(text));
}

static inline void buf_char(buf *out, char c) {
    buf_append(out, &c, 1);
}

void buf_int(buf *out, int64_t number);
void buf_hex(buf *out, const void *data, size_t size);
void buf_format(buf *out, const char *format, ...) PRINTF_LIKE(2, 3);

/* Cuts the contents back to `size` bytes and forgets a failure. */
void buf_truncate(buf *out, size_t size);

/* The contents: never NULL, and followed by BUF_PADDING bytes. */
slice buf_contents(const buf *in);

/* Reports a failed append; `what` names the contents, as in "the reply". */
status buf_check(const buf *in, const char *what, error *err);

/* buf_check, then gives the contents as text. */
status buf_finish(const buf *in, const char *what, const char **text, error *err);

#endif
