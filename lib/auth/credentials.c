/* Picks a provider, and keeps what it fetched until shortly before that expires. While the old
 * credentials still work, one thread renews them and the others carry on; if the renewal fails, the
 * old ones serve to their end. */
#include "auth/credentials.h"

#include "base/cache.h"
#include "base/trace.h"

#include <inttypes.h>
#include <pthread.h>

enum {
    LONGEST_EARLY_RENEWAL_MS = 5 * 60 * 1000
};

struct credential_cache {
    cache *entries; /* one, which outlives its replacement while a request still uses it */
    pthread_mutex_t fetching;
};

typedef struct {
    credentials value;
    deadline renew_at;
    deadline expires_at;
} fetched;

static const slice entry_name = {"current", sizeof "current" - 1};

const credential_provider *const aws_providers[] = {&properties_provider, &aws_environment_provider,
                                                    NULL};

void credentials_find(credential_source *source, const credential_provider *const *providers) {
    while (*providers && !(*providers)->find(source))
        providers++;
    source->provider = *providers;
}

static void destroy_cache(void *owned) {
    pthread_mutex_destroy(&((credential_cache *)owned)->fetching);
}

credential_cache *credential_cache_new(arena *owner) {
    credential_cache *made = NEW(owner, credential_cache);
    if (!made || !(made->entries = cache_new(owner, 8 * MIB)))
        return NULL;
    pthread_mutex_init(&made->fetching, NULL);
    return arena_defer(owner, destroy_cache, made) ? made : NULL;
}

const credentials *credentials_cached(arena *scope, const credential_source *source) {
    const fetched *last =
        source->cache ? cache_get(source->cache->entries, entry_name, scope) : NULL;
    return last ? &last->value : NULL;
}

static const fetched *usable(arena *scope, const credential_source *source,
                             const credentials *rejected) {
    const fetched *last = cache_get(source->cache->entries, entry_name, scope);
    return last && &last->value != rejected && deadline_left_ms(last->expires_at) > 0 ? last : NULL;
}

static status fetch(arena *scope, const credential_source *source, deadline due,
                    const credentials **out, error *err) {
    SCRATCH(kept);
    fetched *fresh = NEW(&kept, fetched);
    TRY_ALLOC(fresh, err);
    int64_t lifetime_ms = 0;
    deadline asked_at = deadline_in(0);
    TRY_IN(source->provider->fetch(&kept, source, due, &fresh->value, &lifetime_ms, err), err,
           "login failed");
    TRACE("auth", "%s gave credentials for %" PRId64 " s", source->provider->name,
          lifetime_ms / 1000);
    int64_t early_ms =
        lifetime_ms / 10 < LONGEST_EARLY_RENEWAL_MS ? lifetime_ms / 10 : LONGEST_EARLY_RENEWAL_MS;
    fresh->expires_at.at_us = asked_at.at_us + lifetime_ms * 1000;
    fresh->renew_at.at_us = fresh->expires_at.at_us - early_ms * 1000;
    TRY_ALLOC(cache_put(source->cache->entries, entry_name, &kept, fresh, scope), err);
    *out = &fresh->value;
    return OK;
}

static status renew(arena *scope, const credential_source *source, const credentials *rejected,
                    deadline due, const credentials **out, error *err) {
    const fetched *old = usable(scope, source, rejected);
    if (!old)
        return fetch(scope, source, due, out, err);
    *out = &old->value;
    if (deadline_left_ms(old->renew_at) > 0) /* another thread has just renewed them */
        return OK;
    /* A failing login must leave time to use the old credentials. */
    status result = fetch(scope, source, deadline_in(deadline_left_ms(due) / 2), out, err);
    if (result == OK || deadline_left_ms(old->expires_at) == 0)
        return result;
    TRACE("auth", "%s failed to renew; using the old credentials", source->provider->name);
    return OK;
}

status credentials_get(arena *scope, const credential_source *source, const credentials *rejected,
                       deadline due, const credentials **out, error *err) {
    *out = &source->fixed;
    if (!source->provider || !source->provider->fetch)
        return OK;
    pthread_mutex_t *fetching = &source->cache->fetching;
    const fetched *old = usable(scope, source, rejected);
    if (!old) {
        pthread_mutex_lock(fetching);
    } else if (deadline_left_ms(old->renew_at) > 0 || pthread_mutex_trylock(fetching) != 0) {
        *out = &old->value;
        return OK;
    }
    status result = renew(scope, source, rejected, due, out, err);
    pthread_mutex_unlock(fetching);
    return result;
}
