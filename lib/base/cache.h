/* Immutable values shared between threads, under a memory cap. The least recently used go first,
 * and a value that someone still holds outlives its eviction. */
#ifndef ICEFENCE_BASE_CACHE_H
#define ICEFENCE_BASE_CACHE_H

#include "base/text.h"

typedef struct cache cache;

/* The cache ends with `owner`, which must outlive every holder. NULL if memory runs out. */
cache *cache_new(arena *owner, size_t capacity_bytes);

/* The value under `key`, valid until `holder` ends; or NULL. */
const void *cache_get(cache *store, slice key, arena *holder);

/* Takes over `contents`, the arena in which `value` lives, and replaces any value under `key`. The
 * value stays valid until `holder` ends, even if it is too large to keep. Returns false, having
 * freed `contents`, if memory runs out. */
bool cache_put(cache *store, slice key, arena *contents, const void *value, arena *holder);

void cache_remove(cache *store, slice key);

#endif
