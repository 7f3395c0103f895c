/* Grows a buffer within its cap, and keeps the padding after its contents that the JSON parser
 * reads into. */
#include "base/buf.h"

#include <stdarg.h>
#include <stdio.h>

char *buf_reserve(buf *out, size_t size) {
    if (out->failure == OK && size > out->limit - out->size)
        out->failure = ERR_LIMIT;
    if (out->failure != OK)
        return NULL;
    if (!out->data || size > out->capacity - out->size) {
        size_t capacity = out->capacity ? out->capacity * 2 : 192;
        capacity = capacity > out->size + size ? capacity : out->size + size;
        capacity = capacity < out->limit ? capacity : out->limit;
        char *data =
            arena_grow(out->scope, out->data, out->capacity + BUF_PADDING, capacity + BUF_PADDING);
        if (!data) {
            out->failure = ERR_MEMORY;
            return NULL;
        }
        data[out->size] = '\0';
        out->data = data;
        out->capacity = capacity;
    }
    return out->data + out->size;
}

void buf_int(buf *out, int64_t number) {
    char digits[20];
    size_t start = sizeof digits;
    uint64_t rest = number < 0 ? 0 - (uint64_t)number : (uint64_t)number;
    do {
        digits[--start] = (char)('0' + rest % 10);
        rest /= 10;
    } while (rest);
    if (number < 0)
        digits[--start] = '-';
    buf_append(out, digits + start, sizeof digits - start);
}

void buf_hex(buf *out, const void *data, size_t size) {
    static const char digits[] = "0123456789abcdef";
    for (const unsigned char *byte = data; size > 0; size--, byte++)
        buf_append(out, (char[]){digits[*byte >> 4], digits[*byte & 15]}, 2);
}

void buf_format(buf *out, const char *format, ...) {
    char small[256];
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(small, sizeof small, format, arguments);
    va_end(arguments);
    if (size < sizeof small) {
        buf_append(out, small, size);
        return;
    }
    char *end = buf_reserve(out, size);
    if (!end)
        return;
    va_start(arguments, format);
    vsnprintf(end, size + 1, format, arguments);
    va_end(arguments);
    buf_advance(out, size);
}

void buf_truncate(buf *out, size_t size) {
    out->failure = OK;
    out->size = size;
    if (out->data)
        out->data[size] = '\0';
}

slice buf_contents(const buf *in) {
    static const char nothing[BUF_PADDING];
    return (slice){in->data ? in->data : nothing, in->size};
}

status buf_check(const buf *in, const char *what, error *err) {
    if (in->failure == ERR_LIMIT)
        return FAIL(err, ERR_LIMIT, "%s is over the size limit of %zu bytes", what, in->limit);
    TRY_ALLOC(in->failure == OK, err);
    return OK;
}

status buf_finish(const buf *in, const char *what, const char **text, error *err) {
    *text = buf_contents(in).data;
    return buf_check(in, what, err);
}
