/* A short, ordered list of text keys and values: properties, settings, HTTP headers. */
#ifndef ICEFENCE_BASE_PAIRS_H
#define ICEFENCE_BASE_PAIRS_H

#include "base/text.h"

typedef struct {
    const char *key;
    const char *value;
} pair;

typedef VECTOR(pair) pairs;

/* These borrow their arguments, and return false when memory runs out. A NULL key or value counts
 * as a failed allocation, so `pairs_add(scope, list, key, text_format(...))` needs one check. */
bool pairs_add(arena *scope, pairs *list, const char *key, const char *value);
bool pairs_set(arena *scope, pairs *list, const char *key, const char *value);
bool pairs_merge(arena *scope, pairs *list, const pairs *overrides);

void pairs_remove(pairs *list, const char *key);

/* The last value of `key`, or NULL. `list` and `key` may be NULL. */
const char *pairs_get(const pairs *list, const char *key);
const char *pairs_get_any_case(const pairs *list, const char *key);

/* These give `fallback` for a value that is missing or does not parse. */
const char *pairs_text(const pairs *list, const char *key, const char *fallback);
int64_t pairs_int(const pairs *list, const char *key, int64_t fallback);
bool pairs_bool(const pairs *list, const char *key, bool fallback);

#endif
