#include "base/cache.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/queue.h>
#include <xxhash.h>

enum {
    BYTES_PER_BUCKET = 32 * 1024,
    MOST_BUCKETS = 1 << 16
};

/* Lives inside its own arena. */
typedef struct entry {
    TAILQ_ENTRY(entry) by_use;
    struct entry *next_in_bucket;
    atomic_size_t holders;
    slice key;
    const void *value;
    arena contents;
} entry;

struct cache {
    pthread_mutex_t mutex;
    TAILQ_HEAD(, entry) by_use; /* least recent first */
    size_t size;
    size_t capacity;
    size_t bucket_count;
    entry **buckets;
};

static void release(void *held) {
    entry *item = held;
    if (atomic_fetch_sub(&item->holders, 1) == 1)
        arena_free(&item->contents);
}

static entry **find(cache *store, slice key) {
    entry **link = &store->buckets[XXH3_64bits(key.data, key.size) % store->bucket_count];
    while (*link && !slice_equal((*link)->key, key))
        link = &(*link)->next_in_bucket;
    return link;
}

static void evict(cache *store, slice key) {
    entry **link = find(store, key);
    entry *item = *link;
    if (!item)
        return;
    *link = item->next_in_bucket;
    TAILQ_REMOVE(&store->by_use, item, by_use);
    store->size -= item->contents.size;
    release(item);
}

static void shrink_to(cache *store, size_t size) {
    while (store->size > size)
        evict(store, TAILQ_FIRST(&store->by_use)->key);
}

static void destroy(void *owned) {
    cache *store = owned;
    shrink_to(store, 0);
    pthread_mutex_destroy(&store->mutex);
}

cache *cache_new(arena *owner, size_t capacity_bytes) {
    cache *store = NEW(owner, cache);
    if (!store)
        return NULL;
    size_t buckets = capacity_bytes / BYTES_PER_BUCKET + 1;
    store->bucket_count = buckets < MOST_BUCKETS ? buckets : MOST_BUCKETS;
    store->buckets = NEW_ARRAY(owner, entry *, store->bucket_count);
    store->capacity = capacity_bytes;
    TAILQ_INIT(&store->by_use);
    pthread_mutex_init(&store->mutex, NULL);
    return store->buckets && arena_defer(owner, destroy, store) ? store : NULL;
}

const void *cache_get(cache *store, slice key, arena *holder) {
    pthread_mutex_lock(&store->mutex);
    entry *item = *find(store, key);
    if (item) {
        atomic_fetch_add(&item->holders, 1);
        TAILQ_REMOVE(&store->by_use, item, by_use);
        TAILQ_INSERT_TAIL(&store->by_use, item, by_use);
    }
    pthread_mutex_unlock(&store->mutex);
    return item && arena_defer(holder, release, item) ? item->value : NULL;
}

bool cache_put(cache *store, slice key, arena *contents, const void *value, arena *holder) {
    entry *item = NEW(contents, entry);
    const char *key_copy = slice_copy(contents, key);
    if (!item || !key_copy) {
        arena_free(contents);
        return false;
    }
    item->key = (slice){key_copy, key.size};
    item->value = value;
    item->contents = *contents;
    *contents = (arena){0};
    bool keep = item->contents.size <= store->capacity;
    atomic_init(&item->holders, keep ? 2 : 1);

    pthread_mutex_lock(&store->mutex);
    evict(store, item->key);
    if (keep) {
        shrink_to(store, store->capacity - item->contents.size);
        *find(store, item->key) = item;
        TAILQ_INSERT_TAIL(&store->by_use, item, by_use);
        store->size += item->contents.size;
    }
    pthread_mutex_unlock(&store->mutex);
    return arena_defer(holder, release, item);
}

void cache_remove(cache *store, slice key) {
    pthread_mutex_lock(&store->mutex);
    evict(store, key);
    pthread_mutex_unlock(&store->mutex);
}
