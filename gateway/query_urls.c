/* Entries go into the newer of two generations. When that is half the cap, the older is dropped. */
#include "gateway/query_urls.h"

#include "base/map.h"
#include "base/os.h"
#include "table/fingerprint.h"

#include <inttypes.h>
#include <pthread.h>

typedef struct {
    arena memory;
    map urls;
    int64_t last_added_ms;
} generation;

struct query_urls {
    pthread_mutex_t lock;
    size_t capacity;
    generation newer, older;
    int64_t complete_after_ms;
};

static void close_urls(void *context) {
    query_urls *known = context;
    arena_free(&known->newer.memory);
    arena_free(&known->older.memory);
    pthread_mutex_destroy(&known->lock);
}

query_urls *query_urls_new(arena *owner, size_t capacity_bytes) {
    query_urls *known = NEW(owner, query_urls);
    if (!known || pthread_mutex_init(&known->lock, NULL) != 0)
        return NULL;
    known->capacity = capacity_bytes;
    known->complete_after_ms = os->wall_ms() - 1;
    return arena_defer(owner, close_urls, known) ? known : NULL;
}

static status remember(query_urls *known, const char *key, const char *url, error *err) {
    generation *newer = &known->newer;
    if (newer->memory.size > known->capacity / 2) {
        if (known->older.last_added_ms > known->complete_after_ms)
            known->complete_after_ms = known->older.last_added_ms;
        arena_free(&known->older.memory);
        known->older = *newer;
        *newer = (generation){0};
    }
    char *own_key = text_copy(&newer->memory, key), *own_url = text_copy(&newer->memory, url);
    TRY_ALLOC(own_key && own_url, err);
    map_entry *entry = map_insert(&newer->memory, &newer->urls, slice_of(own_key));
    TRY_ALLOC(entry, err);
    entry->value = own_url;
    int64_t now = os->wall_ms();
    newer->last_added_ms = now > newer->last_added_ms ? now : newer->last_added_ms;
    return OK;
}

static status settle(query_urls *known, arena *scope, const char *key, int64_t start_ms,
                     const char **url, error *err) {
    const map_entry *entry = map_find(&known->newer.urls, slice_of(key));
    if (entry || (entry = map_find(&known->older.urls, slice_of(key)))) {
        TRY_ALLOC(*url = text_copy(scope, entry->value), err);
        return OK;
    }
    if (start_ms <= known->complete_after_ms)
        return FAIL(err, ERR_NOT_FOUND,
                    "the gateway no longer knows which snapshot this query reads; run it again");
    return *url ? remember(known, key, *url, err) : OK;
}

status query_urls_settle(query_urls *known, arena *scope, const query_identity *query,
                         const char *table, const char **url, error *err) {
    buf parts = buf_make(scope, MIB);
    buf_format(&parts, "%" PRId64 " %zu %s", query->start_ms, strlen(table), table);
    buf_slice(&parts, query->id);
    fingerprint key;
    TRY(fingerprint_of_buf(&parts, &key, err));
    pthread_mutex_lock(&known->lock);
    status result = settle(known, scope, key.text, query->start_ms, url, err);
    pthread_mutex_unlock(&known->lock);
    return result;
}
