/* Goes down a list of providers to the first that has credentials. One that is set up but fails
 * ends the search, since going on would silently make us somebody else. */
#include "auth/credentials.h"

const credential_provider *const aws_providers[] = {&aws_anonymous_provider, &aws_role_provider,
                                                    AWS_KEY_PROVIDERS, NULL};

static bool applies(const credential_provider *provider, credential_source *source) {
    if (provider->find && !provider->find(source))
        return false;
    if (!provider->fetch && !source->fixed.origin)
        source->fixed.origin = provider->name;
    return true;
}

void credentials_find(credential_source *source, const credential_provider *const *providers) {
    source->providers = providers;
    while (*providers && !applies(*providers, source))
        providers++;
    source->provider = *providers;
}

static status ask(arena *scope, const credential_provider *provider, credential_source source,
                  deadline due, credentials *out, int64_t *lifetime_ms, error *err) {
    source.fixed = (credentials){0};
    if (!applies(provider, &source))
        return FAIL(err, ERR_NOT_FOUND, "%s", "");
    *out = source.fixed;
    out->origin = out->origin ? out->origin : provider->name;
    *lifetime_ms = LIFETIME_UNSTATED;
    return provider->fetch ? provider->fetch(scope, &source, due, out, lifetime_ms, err) : OK;
}

status credentials_search(arena *scope, const credential_source *source,
                          const credential_provider *const *providers, deadline due,
                          const credential_provider **chosen, credentials *out,
                          int64_t *lifetime_ms, error *err) {
    SCRATCH(work);
    buf places = buf_make(&work, 4 * ERROR_MESSAGE_SIZE);
    for (const char *last = NULL; *providers; last = (*providers++)->name) {
        status result = ask(scope, *providers, *source, due, out, lifetime_ms, err);
        if (result == OK)
            *chosen = *providers;
        if (result != ERR_NOT_FOUND) {
            TRY_IN(result, err, "%s", out->origin ? out->origin : (*providers)->name);
            return OK;
        }
        if (!text_equal(last, (*providers)->name)) /* several are "the config" */
            buf_format(&places, "%s%s", last ? ", " : "", (*providers)->name);
        if (*err->message)
            buf_format(&places, " (%.160s)", err->message);
    }
    return FAIL(err, ERR_NOT_FOUND, "no credentials were found in %s", buf_contents(&places).data);
}
