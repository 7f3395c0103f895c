/* A hash table and a list in order of use, under one mutex. Each entry owns an arena and counts its
 * holders, of which the cache is one; the last to let go frees it. Loads under way are listed too,
 * so that threads that miss the same key wait for one load. */
#include "base/cache.h"

#include "base/wait.h"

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

/* A call of a loader that is under way, or a thread that waits for one. Lives on the stack. */
typedef struct miss {
    LIST_ENTRY(miss) others;
    slice key;
    bool is_loading;
    bool is_answered;
    entry *item; /* held for the waiter; NULL after a failure */
    error *err;
    pthread_cond_t answered;
} miss;

struct cache {
    LIST_HEAD(, miss) misses;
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

size_t cache_capacity(const cache *store) {
    return store->capacity;
}

static entry *hold(cache *store, slice key) {
    entry *item = *find(store, key);
    if (item) {
        atomic_fetch_add(&item->holders, 1);
        TAILQ_REMOVE(&store->by_use, item, by_use);
        TAILQ_INSERT_TAIL(&store->by_use, item, by_use);
    }
    return item;
}

const void *cache_get(cache *store, slice key, arena *holder) {
    pthread_mutex_lock(&store->mutex);
    entry *item = hold(store, key);
    pthread_mutex_unlock(&store->mutex);
    return item && arena_defer(holder, release, item) ? item->value : NULL;
}

/* The entry is held for the caller. */
static entry *insert(cache *store, slice key, arena *contents, const void *value) {
    entry *item = NEW(contents, entry);
    const char *key_copy = slice_copy(contents, key);
    if (!item || !key_copy) {
        arena_free(contents);
        return NULL;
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
    return item;
}

bool cache_put(cache *store, slice key, arena *contents, const void *value, arena *holder) {
    entry *item = insert(store, key, contents, value);
    return item && arena_defer(holder, release, item);
}

static bool is_being_loaded(const cache *store, slice key) {
    const miss *other = LIST_FIRST(&store->misses);
    while (other && !(other->is_loading && slice_equal(other->key, key)))
        other = LIST_NEXT(other, others);
    return other != NULL;
}

/* Called with the mutex, which it lets go of while it loads. Waiters are handed the entry, as it
 * may be too large to keep. */
static void load_for_all(cache *store, miss *own, cache_loader load, void *context) {
    pthread_mutex_unlock(&store->mutex);
    SCRATCH(contents);
    const void *value = NULL;
    if (load(context, &contents, &value, own->err) == OK &&
        !(own->item = insert(store, own->key, &contents, value)))
        error_set(own->err, ERR_MEMORY, "out of memory");
    arena_free(&contents);
    pthread_mutex_lock(&store->mutex);
    for (miss *other = LIST_FIRST(&store->misses); other; other = LIST_NEXT(other, others)) {
        if (other == own || other->is_answered || !slice_equal(other->key, own->key))
            continue;
        other->is_answered = true;
        other->item = own->item;
        if (own->item)
            atomic_fetch_add(&own->item->holders, 1);
        else
            *other->err = *own->err;
        pthread_cond_signal(&other->answered);
    }
}

status cache_load(cache *store, slice key, cache_loader load, void *context, deadline due,
                  arena *holder, const void **value, error *err) {
    miss own = {.key = key, .err = err, .answered = PTHREAD_COND_INITIALIZER};
    pthread_mutex_lock(&store->mutex);
    own.item = hold(store, key);
    if (!own.item) {
        own.is_loading = !is_being_loaded(store, key);
        LIST_INSERT_HEAD(&store->misses, &own, others);
        if (own.is_loading)
            load_for_all(store, &own, load, context);
        while (!own.is_loading && !own.is_answered &&
               wait_before(&own.answered, &store->mutex, due)) {
        }
        if (!own.is_loading && !own.is_answered)
            error_set(err, ERR_TIMEOUT, "timed out while another request was loading the same");
        LIST_REMOVE(&own, others);
    }
    pthread_mutex_unlock(&store->mutex);
    pthread_cond_destroy(&own.answered);
    if (!own.item)
        return err->code;
    TRY_ALLOC(arena_defer(holder, release, own.item), err);
    *value = own.item->value;
    return OK;
}

void cache_remove(cache *store, slice key) {
    pthread_mutex_lock(&store->mutex);
    evict(store, key);
    pthread_mutex_unlock(&store->mutex);
}
