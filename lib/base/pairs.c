/* Lists of keys and values are short, so every lookup is a scan, from the last entry back. */
#include "base/pairs.h"

#include <strings.h>

static pair *find(const pairs *list, const char *key, int (*compare)(const char *, const char *)) {
    for (size_t i = list && key ? list->count : 0; i-- > 0;)
        if (compare(list->items[i].key, key) == 0)
            return &list->items[i];
    return NULL;
}

bool pairs_add(arena *scope, pairs *list, const char *key, const char *value) {
    pair *slot = key && value ? VECTOR_PUSH(scope, list) : NULL;
    if (slot)
        *slot = (pair){key, value};
    return slot != NULL;
}

bool pairs_set(arena *scope, pairs *list, const char *key, const char *value) {
    pair *existing = key && value ? find(list, key, strcmp) : NULL;
    if (!existing)
        return pairs_add(scope, list, key, value);
    existing->value = value;
    return true;
}

bool pairs_merge(arena *scope, pairs *list, const pairs *overrides) {
    for (size_t i = 0; i < overrides->count; i++)
        if (!pairs_set(scope, list, overrides->items[i].key, overrides->items[i].value))
            return false;
    return true;
}

void pairs_remove(pairs *list, const char *key) {
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->items[i].key, key) != 0)
            list->items[kept++] = list->items[i];
    list->count = kept;
}

const char *pairs_get(const pairs *list, const char *key) {
    return pairs_text(list, key, NULL);
}

const char *pairs_get_any_case(const pairs *list, const char *key) {
    const pair *found = find(list, key, strcasecmp);
    return found ? found->value : NULL;
}

const char *pairs_text(const pairs *list, const char *key, const char *fallback) {
    const pair *found = find(list, key, strcmp);
    return found ? found->value : fallback;
}

int64_t pairs_int(const pairs *list, const char *key, int64_t fallback) {
    int64_t number = 0;
    return slice_to_int64(slice_trim(slice_of(pairs_get(list, key))), &number) ? number : fallback;
}

bool pairs_bool(const pairs *list, const char *key, bool fallback) {
    const char *value = pairs_text(list, key, "");
    return strcasecmp(value, "true") == 0 || (fallback && strcasecmp(value, "false") != 0);
}
