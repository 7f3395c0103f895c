/* Immutable values shared between threads, under a memory cap. The least recently used go first,
 * and a value that someone still holds outlives its eviction. */
#ifndef ICEFENCE_BASE_CACHE_H
#define ICEFENCE_BASE_CACHE_H

#include "base/clock.h"
#include "base/text.h"

typedef struct cache cache;

/* The cache ends with `owner`, which must outlive every holder. NULL if memory runs out. */
cache *cache_new(arena *owner, size_t capacity_bytes);

size_t cache_capacity(const cache *store);

/* The value under `key`, valid until `holder` ends; or NULL. */
const void *cache_get(cache *store, slice key, arena *holder);

/* Takes over `contents`, the arena in which `value` lives, and replaces any value under `key`. The
 * value stays valid until `holder` ends, even if it is too large to keep. Returns false, having
 * freed `contents`, if memory runs out. */
bool cache_put(cache *store, slice key, arena *contents, const void *value, arena *holder);

/* Makes a value in `contents`, for the cache to take over. */
typedef status (*cache_loader)(void *context, arena *contents, const void **value, error *err);

/* cache_get, calling `load` on a miss. Threads that miss the same key meanwhile wait for that one
 * call, until `due`, and share its value or its error. An error is not kept. */
status cache_load(cache *store, slice key, cache_loader load, void *context, deadline due,
                  arena *holder, const void **value, error *err);

void cache_remove(cache *store, slice key);

#endif
