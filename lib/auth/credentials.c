/* Keeps what a provider fetched until shortly before that expires. While the old credentials still
 * work, one thread renews them and the others carry on. A failed renewal is tried again after a
 * growing pause, and the old credentials serve to their end. The provider that answered first is
 * the only one asked from then on, so an outage never changes who we are. */
#include "auth/cache.h"

#include "base/trace.h"
#include "base/wait.h"

#include <inttypes.h>

enum {
    LONGEST_EARLY_RENEWAL_MS = 5 * 60 * 1000,
    UNSTATED_RENEWAL_MS = 5 * 60 * 1000,
    SHORTEST_LIFETIME_MS = 1000, /* our clock may be wrong, so the server judges expiry */
    FIRST_PAUSE_MS = 100,
    LONGEST_PAUSE_MS = 30 * 1000,
    LONGEST_BLOCKING_PAUSE_MS = 1000 /* when no credentials are left, and requests wait */
};

static const slice entry_name = {"current", sizeof "current" - 1};
static const deadline never = {INT64_MAX / 2};

static void destroy_cache(void *owned) {
    credential_cache *ending = owned;
    pthread_cond_destroy(&ending->fetch_ended);
    pthread_mutex_destroy(&ending->mutex);
}

credential_cache *credential_cache_new(arena *owner) {
    credential_cache *made = NEW(owner, credential_cache);
    if (!made || !(made->entries = cache_new(owner, 8 * MIB)))
        return NULL;
    pthread_mutex_init(&made->mutex, NULL);
    pthread_cond_init(&made->fetch_ended, NULL);
    return arena_defer(owner, destroy_cache, made) ? made : NULL;
}

static void set_lifetime(fetched *fresh, deadline asked_at, int64_t lifetime_ms) {
    if (lifetime_ms > never.at_us / 2000) {
        fresh->renew_at.at_us = asked_at.at_us + (int64_t)UNSTATED_RENEWAL_MS * 1000;
        fresh->expires_at = never;
        return;
    }
    lifetime_ms = lifetime_ms > SHORTEST_LIFETIME_MS ? lifetime_ms : SHORTEST_LIFETIME_MS;
    int64_t early_ms =
        lifetime_ms / 10 < LONGEST_EARLY_RENEWAL_MS ? lifetime_ms / 10 : LONGEST_EARLY_RENEWAL_MS;
    fresh->expires_at.at_us = asked_at.at_us + lifetime_ms * 1000;
    fresh->renew_at.at_us = fresh->expires_at.at_us - early_ms * 1000;
}

void credential_cache_start_with(credential_cache *fresh, credentials first, int64_t lifetime_ms) {
    fresh->has_first = true;
    fresh->first.value = first;
    set_lifetime(&fresh->first, deadline_in(0), lifetime_ms);
}

void credential_cache_start_unsigned(credential_cache *fresh) {
    fresh->has_first = true;
    fresh->first = (fetched){.renew_at = never, .expires_at = never};
}

static const fetched *latest(arena *scope, credential_cache *shared) {
    const fetched *last = cache_get(shared->entries, entry_name, scope);
    return last || !shared->has_first ? last : &shared->first;
}

const credentials *credentials_cached(arena *scope, const credential_source *source) {
    if (!credentials_renew(source))
        return source->provider ? &source->fixed : NULL;
    const fetched *last = latest(scope, source->cache);
    return last ? &last->value : NULL;
}

static status ask_providers(arena *kept, const credential_source *source, deadline due,
                            fetched *fresh, error *err) {
    credential_cache *shared = source->cache;
    credential_source asking = *source;
    asking.has_answered = shared->chosen != NULL;
    const credential_provider *const only[] = {shared->chosen ? shared->chosen : source->provider,
                                               NULL};
    int64_t lifetime_ms = 0;
    deadline asked_at = deadline_in(0);
    status result = credentials_search(
        kept, &asking, shared->chosen || !source->providers ? only : source->providers, due,
        &shared->chosen, &fresh->value, &lifetime_ms, err);
    if (result == ERR_NOT_FOUND && source->is_optional && !shared->chosen) {
        TRACE("auth", "%s", err->message);
        *fresh = (fetched){.renew_at = never, .expires_at = never};
        TRY_ALLOC(fresh->looked_in = text_copy(kept, err->message), err);
        return OK;
    }
    if (result == ERR_NOT_FOUND) { /* which callers would take for a missing file or table */
        error_advise(err, NO_CREDENTIALS_ADVICE);
        result = err->code = ERR_CONFIG;
    }
    TRY_IN(result, err, "login failed");
    set_lifetime(fresh, asked_at, lifetime_ms);
    TRACE("auth", "got credentials from %s; renewing in %" PRId64 " s", fresh->value.origin,
          deadline_left_ms(fresh->renew_at) / 1000);
    return OK;
}

static status fetch(arena *scope, const credential_source *source, deadline due,
                    const credentials **out, error *err) {
    SCRATCH(kept);
    fetched *fresh = NEW(&kept, fetched);
    TRY_ALLOC(fresh, err);
    TRY(ask_providers(&kept, source, due, fresh, err));
    TRY_ALLOC(cache_put(source->cache->entries, entry_name, &kept, fresh, scope), err);
    *out = &fresh->value;
    return OK;
}

/* Called with the mutex. Sets `*old` to credentials that still work, or NULL, and `*must_fetch` if
 * it is this thread's turn. With nothing that works, it waits for a fetch that is under way. */
static status take_turn(arena *scope, credential_cache *shared, const credentials *rejected,
                        deadline due, const fetched **old, bool *must_fetch, error *err) {
    for (int failures = shared->failures;;) {
        *old = latest(scope, shared);
        if (*old && (&(*old)->value == rejected || deadline_left_ms((*old)->expires_at) == 0))
            *old = NULL;
        if (*old && (deadline_left_ms((*old)->renew_at) > 0 || shared->is_fetching ||
                     deadline_left_ms(shared->retry_at) > 0))
            return OK;
        if (!*old && shared->failures > failures) {
            *err = shared->failure;
            return err->code;
        }
        if (!shared->is_fetching) {
            *must_fetch = shared->is_fetching = true;
            return OK;
        }
        if (!wait_before(&shared->fetch_ended, &shared->mutex, due))
            return FAIL(err, ERR_TIMEOUT, "login failed: timed out behind another request's login");
    }
}

static void end_turn(credential_cache *shared, status result, bool old_ones_work,
                     const error *err) {
    pthread_mutex_lock(&shared->mutex);
    int64_t pause_ms = 0;
    if (result != OK) {
        int64_t longest = old_ones_work ? LONGEST_PAUSE_MS : LONGEST_BLOCKING_PAUSE_MS;
        pause_ms = FIRST_PAUSE_MS + backoff_ms(shared->failures, FIRST_PAUSE_MS, longest);
        shared->failure = *err;
    }
    shared->failures = result == OK ? 0 : shared->failures + 1;
    shared->retry_at = deadline_in(pause_ms);
    shared->is_fetching = false;
    pthread_cond_broadcast(&shared->fetch_ended);
    pthread_mutex_unlock(&shared->mutex);
}

status credentials_get(arena *scope, const credential_source *source, const credentials *rejected,
                       deadline due, const credentials **out, error *err) {
    *out = &source->fixed;
    if (!credentials_renew(source))
        return OK;
    credential_cache *shared = source->cache;
    const fetched *old = NULL;
    bool must_fetch = false;
    pthread_mutex_lock(&shared->mutex);
    status result = take_turn(scope, shared, rejected, due, &old, &must_fetch, err);
    int64_t pause_ms = deadline_left_ms(shared->retry_at);
    pthread_mutex_unlock(&shared->mutex);
    if (old)
        *out = &old->value;
    if (!must_fetch)
        return result;

    if (pause_ms > 0)
        sleep_before(due,
                     pause_ms < LONGEST_BLOCKING_PAUSE_MS ? pause_ms : LONGEST_BLOCKING_PAUSE_MS);
    /* A failing login must leave time to use the old credentials. */
    result = fetch(scope, source, old ? deadline_in(deadline_left_ms(due) / 2) : due, out, err);
    bool old_ones_work = old && deadline_left_ms(old->expires_at) > 0;
    end_turn(shared, result, old_ones_work, err);
    if (result == OK || !old_ones_work)
        return result;
    TRACE("auth", "using the old credentials, since %s", err->message);
    return OK;
}

void credentials_hide(error *err, const char *secret) {
    enum {
        SHORTEST = 4, /* anything shorter would only garble the message */
        LONGEST = 24  /* a message may have been cut off inside the secret */
    };
    size_t size = secret ? strlen(secret) : 0;
    for (char *at = err->message;
         size >= SHORTEST &&
         (at = memmem(at, strlen(at), secret, size < LONGEST ? size : LONGEST));) {
        size_t same = 0;
        while (secret[same] && at[same] == secret[same])
            same++;
        memmove(at + 3, at + same, strlen(at + same) + 1);
        at = (char *)memset(at, '*', 3) + 3;
    }
}
