/* Copies, splits and parses text, checks UTF-8, and finds the nearest word for "did you mean". */
#include "base/text.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>

bool text_ends_with(const char *text, const char *suffix) {
    size_t size = strlen(text), tail = strlen(suffix);
    return size >= tail && strcmp(text + size - tail, suffix) == 0;
}

static bool is_space(char c) {
    return c == ' ' || (c >= '\t' && c <= '\r');
}

slice slice_trim(slice bytes) {
    while (bytes.size && is_space(bytes.data[0]))
        bytes = (slice){bytes.data + 1, bytes.size - 1};
    while (bytes.size && is_space(bytes.data[bytes.size - 1]))
        bytes.size--;
    return bytes;
}

char *slice_copy(arena *scope, slice bytes) {
    char *copy = arena_alloc(scope, bytes.size + 1);
    if (!copy)
        return NULL;
    if (bytes.size)
        memcpy(copy, bytes.data, bytes.size);
    copy[bytes.size] = '\0';
    return copy;
}

char *text_copy(arena *scope, const char *text) {
    return slice_copy(scope, slice_of(text));
}

char *text_lower(arena *scope, slice bytes) {
    char *copy = slice_copy(scope, bytes);
    for (size_t i = 0; copy && i < bytes.size; i++)
        if (copy[i] >= 'A' && copy[i] <= 'Z')
            copy[i] += 'a' - 'A';
    return copy;
}

char *text_format(arena *scope, const char *format, ...) {
    char small[256];
    va_list arguments;
    va_start(arguments, format);
    int size = vsnprintf(small, sizeof small, format, arguments);
    va_end(arguments);
    if (size < 0)
        return NULL;
    if ((size_t)size < sizeof small)
        return slice_copy(scope, (slice){small, (size_t)size});
    char *text = arena_alloc(scope, (size_t)size + 1);
    if (!text)
        return NULL;
    va_start(arguments, format);
    vsnprintf(text, (size_t)size + 1, format, arguments);
    va_end(arguments);
    return text;
}

bool text_list_add(arena *scope, text_list *list, const char *text) {
    const char **slot = text ? VECTOR_PUSH(scope, list) : NULL;
    if (slot)
        *slot = text;
    return slot != NULL;
}

bool text_split(arena *scope, const char *text, char separator, text_list *pieces) {
    while (text && *text) {
        const char *end = strchrnul(text, separator);
        slice piece = slice_trim((slice){text, (size_t)(end - text)});
        if (piece.size && !text_list_add(scope, pieces, slice_copy(scope, piece)))
            return false;
        text = *end ? end + 1 : end;
    }
    return true;
}

bool slice_to_int64(slice digits, int64_t *number) {
    bool negative = digits.size && digits.data[0] == '-';
    if (digits.size == (size_t)negative)
        return false;
    int64_t sum = 0;
    for (size_t i = negative; i < digits.size; i++) {
        int digit = digits.data[i] - '0';
        if (digit < 0 || digit > 9 || __builtin_mul_overflow(sum, 10, &sum) ||
            __builtin_add_overflow(sum, negative ? -digit : digit, &sum))
            return false;
    }
    *number = sum;
    return true;
}

size_t utf8_width(const char *text, size_t size) {
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    unsigned char first = size ? (unsigned char)text[0] : 0xff;
    if (first < 0x80)
        return 1;
    size_t width = first < 0xc0 ? 0 : first < 0xe0 ? 2 : first < 0xf0 ? 3 : first < 0xf8 ? 4 : 0;
    if (width == 0 || width > size)
        return 0;
    uint32_t point = first & (0xffU >> (width + 1));
    for (size_t i = 1; i < width; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        point = point << 6 | (uint32_t)(text[i] & 0x3f);
    }
    bool surrogate = point >= 0xd800 && point <= 0xdfff;
    return point < smallest[width] || point > 0x10ffff || surrogate ? 0 : width;
}

bool utf8_valid(slice bytes) {
    for (size_t at = 0, width = 0; at < bytes.size; at += width) {
        width = utf8_width(bytes.data + at, bytes.size - at);
        if (width == 0)
            return false;
    }
    return true;
}

enum {
    LONGEST_SUGGESTION = 64
};

static size_t edit_distance(const char *a, const char *b, size_t b_size) {
    size_t row[LONGEST_SUGGESTION + 1];
    for (size_t j = 0; j <= b_size; j++)
        row[j] = j;
    for (; *a; a++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= b_size; j++) {
            size_t cost =
                diagonal + (tolower((unsigned char)*a) != tolower((unsigned char)b[j - 1]));
            size_t gap = (row[j] < row[j - 1] ? row[j] : row[j - 1]) + 1;
            diagonal = row[j];
            row[j] = gap < cost ? gap : cost;
        }
    }
    return row[b_size];
}

bool text_is_nearer(const char *word, const char *candidate, size_t *best) {
    size_t size = strlen(candidate);
    if (size > LONGEST_SUGGESTION || strlen(word) > LONGEST_SUGGESTION)
        return false;
    size_t distance = edit_distance(word, candidate, size);
    size_t nearness = LONGEST_SUGGESTION + 1 - distance;
    if (distance > 1 + size / 3 || nearness <= *best)
        return false;
    *best = nearness;
    return true;
}
