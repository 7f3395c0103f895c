/* Decides whether to use the storage credentials that a catalog vends, and renews them. A scan, an
 * upload or a gc can outlast the keys that came with its table. So each grant gets a provider that
 * loads the table again, takes the new keys, and leaves the rest of that reply alone. */
#include "rest/vending.h"

#include "base/os.h"
#include "rest/internal.h"
#include "storage/driver.h"

enum {
    RENEWAL_TIMEOUT_MS = 30 * 1000
};

bool vending_is_accepted(const catalog *from, store_kind kind) {
    return pairs_bool(from->settings, "vended-credentials",
                      !from->storage.services[kind].credentials.is_configured);
}

/* The kind of store is not known yet, so keys of our own for any kind mean no. */
bool vending_is_requested(const catalog *from) {
    bool needed = !text_equal(pairs_get(from->settings, "verify"), "catalog");
    for (store_kind kind = 0; kind < STORE_KINDS; kind++)
        needed &= vending_is_accepted(from, kind);
    return pairs_bool(from->settings, "vended-credentials", needed) &&
           !pairs_get(from->settings, "header.x-iceberg-access-delegation");
}

typedef struct {
    catalog *from;
    table_id id;
    const table_reply *table;
    const storage_grant *grant;
} renewal;

static int64_t lifetime_of(const storage_grant *grant) {
    return grant->expires_at_ms > 0 ? grant->expires_at_ms - os->wall_ms() : LIFETIME_UNSTATED;
}

static status load_again(arena *scope, const renewal *of, deadline due, table_reply *fresh,
                         error *err) {
    catalog_request get = {.method = "GET",
                           .route = ROUTE_TABLE,
                           .id = &of->id,
                           .query = "snapshots=refs",
                           .wants_storage_keys = true,
                           .due = deadline_earlier(due, deadline_in(RENEWAL_TIMEOUT_MS))};
    http_response response;
    TRY(catalog_send(scope, of->from, &get, &response, err));
    if (response.code != 200) {
        status result = catalog_explain(of->from, &response, err);
        return result == ERR_UNAVAILABLE ? result : (err->code = ERR_DENIED);
    }
    TRY(table_reply_parse(scope, of->from, response.body, get.due, fresh, err));
    if (!text_equal(fresh->metadata.uuid, of->table->metadata.uuid))
        return FAIL(err, ERR_DENIED, "another table has taken this one's name; start again");
    return OK;
}

static bool copy_text(arena *scope, const char *text, const char **copy) {
    return !text || (*copy = text_copy(scope, text));
}

static status fetch(arena *scope, const credential_source *source, deadline due, credentials *out,
                    int64_t *lifetime_ms, error *err) {
    SCRATCH(work);
    const renewal *of = source->login.context;
    table_reply fresh;
    TRY(load_again(&work, of, due, &fresh, err));
    const char *folder = text_format(&work, "%s/", fresh.table_folder.uri);
    TRY_ALLOC(folder, err);
    const storage_grant *grant = storage_grant_for(&fresh.store, of->grant->prefix);
    if (!grant) /* the catalog has narrowed its prefix */
        grant = storage_grant_for(&fresh.store, folder);
    /* R7: keys go only to the endpoint that they came with. */
    if (!grant || !text_equal(grant->store.endpoint, of->grant->store.endpoint))
        return FAIL(err, ERR_DENIED,
                    "it no longer vends keys for these files; check what we are granted there");
    const credentials *keys = &grant->store.credentials.fixed;
    TRY_ALLOC(copy_text(scope, keys->access_key, &out->access_key) &&
                  copy_text(scope, keys->secret_key, &out->secret_key) &&
                  copy_text(scope, keys->session_token, &out->session_token) &&
                  copy_text(scope, keys->token, &out->token),
              err);
    *lifetime_ms = lifetime_of(grant);
    return OK;
}

static const credential_provider vended_provider = {"the catalog", NULL, fetch};

static status copy_id(arena *owner, const table_id *id, table_id *copy, error *err) {
    TRY_ALLOC(copy->name = text_copy(owner, id->name), err);
    for (size_t i = 0; i < id->levels.count; i++) {
        const char *level = text_copy(owner, id->levels.items[i]);
        TRY_ALLOC(level && text_list_add(owner, &copy->levels, level), err);
    }
    return OK;
}

status vending_keep_fresh(arena *owner, catalog *from, const table_id *id, table_reply *table,
                          error *err) {
    table_id own_id = {0};
    if (table->store.grants.count > 0)
        TRY(copy_id(owner, id, &own_id, err));
    for (size_t i = 0; i < table->store.grants.count; i++) {
        storage_grant *grant = &table->store.grants.items[i];
        credential_source *source = &grant->store.credentials;
        renewal *of = NEW(owner, renewal);
        credential_cache *shared = credential_cache_new(owner);
        TRY_ALLOC(of && shared, err);
        *of = (renewal){from, own_id, table, grant};
        source->fixed.origin = vended_provider.name;
        credential_cache_start_with(shared, source->fixed, lifetime_of(grant));
        *source = (credential_source){.provider = &vended_provider,
                                      .settings = source->settings, /* they may ask to encrypt */
                                      .login.context = of,
                                      .cache = shared};
    }
    return OK;
}
