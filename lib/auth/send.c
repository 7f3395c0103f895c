/* Decides what a store's refusal means for the credentials. They may have expired early or been
 * revoked, so new ones are fetched and the request goes once more. The status alone decides, since
 * the reply to a HEAD has no body.
 *
 * A source may also start unsigned, and look for credentials at the first refusal. A public bucket
 * then waits for no metadata service, and stays readable on a host whose own identity the store
 * does not know. */
#include "auth/cache.h"

#include "base/os.h"
#include "base/trace.h"

enum {
    /* After new credentials were refused too. A plain lack of rights must not cost a login each. */
    REFUSALS_STAND_MS = 5000
};

static bool is_unsigned(const credentials *keys) {
    return !keys->origin;
}

static bool is_denial(int code) {
    return code == 401 || code == 403;
}

/* Azure also answers so, if the account allows no public access. */
static bool wants_credentials(const credentials *keys, int code) {
    return is_denial(code) || (code == 409 && is_unsigned(keys));
}

/* S3 answers an expired token with 400. Some stores hide a private bucket behind 404. */
static bool is_refusal(credential_cache *shared, const credentials *keys, int code) {
    if (is_unsigned(keys) && code / 100 == 2)
        shared->unsigned_works = true;
    bool has_not_looked = is_unsigned(keys) && keys == &shared->first.value;
    return wants_credentials(keys, code) || code == 400 ||
           (code == 404 && has_not_looked && !shared->unsigned_works);
}

/* Keeps the refusal, unless the store is content with no signature at all. */
static status try_unsigned(credential_cache *shared, credential_sender send, void *context,
                           http_response *response, error *err) {
    http_response refusal = *response;
    TRY(send(context, &shared->first.value, response, err));
    if (is_refusal(shared, &shared->first.value, response->code))
        *response = refusal;
    return OK;
}

/* A failed login must not pass for a verdict on the file, such as "missing" or "damaged". */
static status get(arena *scope, const credential_source *source, const credentials *rejected,
                  deadline due, const credentials **out, error *err) {
    status result = credentials_get(scope, source, rejected, due, out, err);
    bool is_plain = result == OK || result == ERR_TIMEOUT || result == ERR_UNAVAILABLE ||
                    result == ERR_CONFIG || result == ERR_MEMORY;
    return is_plain ? result : (err->code = ERR_DENIED);
}

status credentials_send(const credential_source *source, deadline due, credential_sender send,
                        void *context, http_response *response, error *err) {
    SCRATCH(scope);
    credential_cache *shared = source->cache;
    const credentials *sent = NULL, *fresh = NULL;
    TRY(get(&scope, source, NULL, due, &sent, err));
    TRY(send(context, sent, response, err));
    int code = response->code;
    if (!credentials_renew(source) || !is_refusal(shared, sent, code))
        return OK;

    bool may_fetch = os->monotonic_us() >= shared->refusals_stand_us;
    if (may_fetch)
        TRACE("auth", "the store answered %d; looking for new credentials", code);
    TRY_IN(get(&scope, source, may_fetch ? sent : NULL, due, &fresh, err), err,
           "the store answered HTTP %d", code);
    if (fresh != sent && !is_unsigned(fresh)) {
        TRY(send(context, fresh, response, err));
        if (!is_refusal(shared, fresh, response->code))
            return OK;
    }
    if (may_fetch)
        shared->refusals_stand_us = deadline_in(REFUSALS_STAND_MS).at_us;
    const char *looked_in = ((const fetched *)fresh)->looked_in;
    if (looked_in && wants_credentials(sent, code))
        return FAIL(err, ERR_DENIED, "the store answered HTTP %d, and %s; " NO_CREDENTIALS_ADVICE,
                    code, looked_in);
    bool may_be_public = shared->has_first && is_unsigned(&shared->first.value);
    if (may_be_public && !is_unsigned(sent) && is_denial(response->code))
        return try_unsigned(shared, send, context, response, err);
    return OK;
}
