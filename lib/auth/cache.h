/* The state that the copies of a credential_source share. Only lib/auth looks inside. */
#ifndef ICEFENCE_AUTH_CACHE_H
#define ICEFENCE_AUTH_CACHE_H

#include "auth/credentials.h"
#include "base/cache.h"

#include <pthread.h>
#include <stdatomic.h>

#define NO_CREDENTIALS_ADVICE                                                                      \
    "set up one of those, or give the catalog keys such as s3.access-key-id"

typedef struct {
    credentials value; /* first, so that a pointer to it is one to the whole */
    deadline renew_at;
    deadline expires_at;
    const char *looked_in; /* if no credentials were found */
} fetched;

struct credential_cache {
    cache *entries; /* one, which outlives its replacement while a request still uses it */
    fetched first;  /* stands in until something is fetched */
    bool has_first;
    const credential_provider *chosen; /* belongs to the thread that is fetching */

    pthread_mutex_t mutex; /* guards the group below; never held during I/O */
    pthread_cond_t fetch_ended;
    bool is_fetching;
    int failures; /* in a row */
    error failure;
    deadline retry_at;

    atomic_bool unsigned_works;        /* the store has accepted an unsigned request */
    _Atomic int64_t refusals_stand_us; /* until then, a refusal is no reason to fetch again */
};

static inline bool credentials_renew(const credential_source *source) {
    return source->cache && source->provider && source->provider->fetch;
}

#endif
