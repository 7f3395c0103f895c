/* Byte ranges and NUL-terminated text. Functions that allocate return NULL when memory runs out. */
#ifndef ICEFENCE_BASE_TEXT_H
#define ICEFENCE_BASE_TEXT_H

#include "base/arena.h"
#include "base/error.h"

#include <stdint.h>
#include <string.h>

/* Borrowed bytes. */
typedef struct {
    const char *data;
    size_t size;
} slice;

/* For printf's "%.*s". */
#define SLICE_ARGS(bytes) (int)(bytes).size, (bytes).data

typedef VECTOR(const char *) text_list;

static inline slice slice_of(const char *text) {
    return (slice){text, text ? strlen(text) : 0};
}

static inline bool slice_equal(slice a, slice b) {
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

/* NULL equals only NULL. */
static inline bool text_equal(const char *a, const char *b) {
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static inline bool text_starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *text, const char *suffix);
slice slice_trim(slice bytes);

/* A NUL-terminated copy. */
char *slice_copy(arena *scope, slice bytes);
char *text_copy(arena *scope, const char *text);
char *text_lower(arena *scope, slice bytes);
char *text_format(arena *scope, const char *format, ...) PRINTF_LIKE(2, 3);

bool text_list_add(arena *scope, text_list *list, const char *text);

/* Appends the trimmed, non-empty pieces of `text`, which may be NULL. */
bool text_split(arena *scope, const char *text, char separator, text_list *pieces);

/* A whole decimal integer with an optional minus sign, and nothing else. */
bool slice_to_int64(slice digits, int64_t *number);

/* The size of the valid UTF-8 character at `text`, or 0. */
size_t utf8_width(const char *text, size_t size);
bool utf8_valid(slice bytes);

/* Whether `candidate` is nearer to `word` than `*best` (which starts as 0), and near enough to
 * suggest as its correction. */
bool text_is_nearer(const char *word, const char *candidate, size_t *best);

#endif
