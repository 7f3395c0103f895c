/* Makes a catalog client from its config section, decides which hosts may have its credentials, and
 * turns the catalog's refusals into errors with the secrets taken out. */
#include "rest/internal.h"

#include "base/url.h"

#include <strings.h>

static const size_t default_reply_limit = 256 * MIB;

static void destroy(void *owned) {
    catalog *closing = owned;
    pthread_mutex_destroy(&closing->fetching_config);
}

static status trust(arena *owner, catalog *made, const char *host_or_url, error *err) {
    url_parts parts = {.origin = text_lower(owner, slice_of(host_or_url))};
    if (strstr(host_or_url, "://"))
        TRY(url_parse(owner, host_or_url, &parts, err));
    TRY_ALLOC(text_list_add(owner, &made->trusted, parts.origin), err);
    return OK;
}

static status collect_trusted(arena *owner, catalog *made, error *err) {
    text_list listed = {0};
    TRY_ALLOC(text_split(owner, pairs_get(made->settings, "trusted-hosts"), ',', &listed), err);
    TRY(trust(owner, made, made->uri, err));
    for (size_t i = 0; i < listed.count; i++)
        TRY_IN(trust(owner, made, listed.items[i], err), err, "trusted-hosts");
    return OK;
}

static bool is_secret_key(const char *key) {
    return text_starts_with(key, "header.") || text_equal(key, "credential") ||
           text_ends_with(key, "token") || text_ends_with(key, "secret-access-key") ||
           text_ends_with(key, "password");
}

status catalog_new(arena *owner, const char *name, const pairs *settings, catalog **out,
                   error *err) {
    catalog *made = NEW(owner, catalog);
    TRY_ALLOC(made, err);
    *made = (catalog){
        .name = name,
        .settings = settings,
        .uri = pairs_get(settings, "uri"),
        .signs = text_equal(pairs_get(settings, "rest.auth.type"), "sigv4") ||
                 pairs_bool(settings, "rest.sigv4-enabled", false),
        .reply_limit = (size_t)pairs_int(settings, "max-reply-size", (int64_t)default_reply_limit),
        .tls = {pairs_get(settings, "ssl.cabundle"), pairs_get(settings, "ssl.client.cert"),
                pairs_get(settings, "ssl.client.key"), !pairs_bool(settings, "ssl.verify", true)}};
    if (!made->uri)
        return FAIL(err, ERR_CONFIG, "the key 'uri' is missing");
    if (strchr(made->uri, '?'))
        return FAIL(err, ERR_CONFIG, "'uri' must not have a query");
    if (text_ends_with(made->uri, "/v1")) /* as ClickHouse's own catalog engine wants it */
        TRY_ALLOC(made->uri = slice_copy(owner, (slice){made->uri, strlen(made->uri) - 3}), err);
    url_parts parts;
    TRY(url_parse(owner, made->uri, &parts, err));
    made->compresses = !url_is_loopback(&parts);
    TRY(set_up_login(owner, made, err));
    made->storage = storage_from_properties(settings);
    made->storage.tls = (http_tls){.ca_file = made->tls.ca_file, .insecure = made->tls.insecure};
    TRY(storage_add_identity(owner, &made->storage, err));
    made->has_credentials = made->signs || made->tokens.provider || made->tls.cert_file;
    for (size_t i = 0; i < settings->count; i++) {
        const char *key = settings->items[i].key;
        made->has_credentials |= is_secret_key(key) && !storage_is_property(key);
    }
    TRY(collect_trusted(owner, made, err));
    TRY_ALLOC(made->remembered = cache_new(owner, 8 * MIB), err);
    TRY_ALLOC(made->table_tokens = cache_new(owner, 8 * MIB), err);
    pthread_mutex_init(&made->fetching_config, NULL);
    TRY_ALLOC(arena_defer(owner, destroy, made), err);
    *out = made;
    return OK;
}

const char *catalog_name(const catalog *from) {
    return from->name;
}

const pairs *catalog_settings(const catalog *from) {
    return from->settings;
}

size_t catalog_reply_limit(const catalog *from) {
    return from->reply_limit;
}

http_tls catalog_tls(const catalog *from) {
    return from->tls;
}

const char *catalog_login_origin(arena *scope, const catalog *from) {
    const credentials *used =
        credentials_cached(scope, from->signs ? &from->signer : &from->tokens);
    return used ? used->origin : NULL;
}

bool catalog_trusts(const catalog *from, const char *url) {
    SCRATCH(scope);
    url_parts parts;
    error ignored;
    if (url_parse(&scope, url, &parts, &ignored) != OK)
        return false;
    /* If the catalog is on https, a host that is trusted by name alone is trusted only on https. */
    bool name_suffices = parts.secure || !text_starts_with(from->uri, "https:");
    for (size_t i = 0; i < from->trusted.count; i++) {
        const char *entry = from->trusted.items[i];
        if (text_equal(entry, parts.origin) ||
            (name_suffices &&
             (text_equal(entry, parts.host) || text_equal(entry, parts.authority))))
            return true;
    }
    return false;
}

void hide_secrets(catalog *from, error *err) {
    for (size_t i = 0; i < from->settings->count; i++) {
        const pair *setting = &from->settings->items[i];
        if (!is_secret_key(setting->key))
            continue;
        credentials_hide(err, setting->value);
        const char *joint = strpbrk(setting->value, ": "); /* id:secret, or Bearer token */
        credentials_hide(err, joint ? joint + 1 : NULL);
    }
    SCRATCH(scope);
    const credentials *current = credentials_cached(&scope, &from->tokens);
    credentials_hide(err, current ? current->token : NULL);
    current = credentials_cached(&scope, &from->signer);
    credentials_hide(err, current ? current->session_token : NULL);
}

/* Callers act on a table's absence, so only the catalog's own word may prove it: a proxy without a
 * backend answers 404 too, and so does a catalog that has the table but not its metadata file. */
static status status_of_404(const json *body) {
    if (!json_is(body, JSON_OBJECT))
        return ERR_UNAVAILABLE;
    const char *type = json_text(json_get(json_get(body, "error"), "type"));
    return text_equal(type, "NotFoundException") ? ERR_MALFORMED : ERR_NOT_FOUND;
}

static status status_of(int code, const json *body) {
    return code == 404                                     ? status_of_404(body)
           : code == 409                                   ? ERR_CONFLICT
           : code == 401 || code == 403 || code == 419     ? ERR_DENIED
           : code / 100 == 4 && code != 408 && code != 429 ? ERR_INVALID
                                                           : ERR_UNAVAILABLE;
}

status catalog_explain(catalog *from, const http_response *response, error *err) {
    int code = response->code;
    SCRATCH(scope);
    json *body = NULL;
    slice text = slice_trim(response->body);
    if (text.size > MIB || json_parse(&scope, text, &body, err) != OK)
        body = NULL;
    status result = status_of(code, body);
    const char *message = json_text(json_get(json_get(body, "error"), "message"));
    if (!message)
        message = json_text(json_get(body, "message"));
    if (!message && text.size > 0 && text.data[0] == '<')
        message = "an HTML page, perhaps from a proxy";
    error_set(err, result, "catalog '%s' answered HTTP %d%s%.500s", from->name, code,
              message ? ": " : "", message ? message : "");
    hide_secrets(from, err);
    if (result == ERR_DENIED)
        error_advise(err, "check the credentials in [catalog.%s] and what they are granted",
                     from->name);
    return result;
}
