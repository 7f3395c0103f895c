/* Integers are little-endian, and sizes are varints. A Nullable starts with a byte that is 1 for
 * NULL, and then has no value. */
#include "rowbinary.h"

#include <endian.h>

void row_size(buf *out, uint64_t size) {
    for (; size >= 0x80; size >>= 7)
        row_uint8(out, (uint8_t)(size | 0x80));
    row_uint8(out, (uint8_t)size);
}

void row_string(buf *out, const char *text) {
    slice bytes = slice_of(text);
    row_size(out, bytes.size);
    buf_slice(out, bytes);
}

void row_uint8(buf *out, uint8_t number) {
    buf_append(out, &number, 1);
}

void row_int64(buf *out, int64_t number) {
    uint64_t little = htole64((uint64_t)number);
    buf_append(out, &little, sizeof little);
}

void row_nullable_int64(buf *out, bool present, int64_t number) {
    row_uint8(out, !present);
    if (present)
        row_int64(out, number);
}
