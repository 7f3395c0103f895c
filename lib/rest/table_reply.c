/* Reads a catalog's reply about a table, and works out how to reach the table's files: at which
 * endpoint, and with our credentials or with those that the catalog vends.
 *
 * Enforces R7 (Confined) for storage keys: an endpoint that a reply names gets only the keys that
 * came with it. Ours and ClickHouse's go to endpoints that the config names. */
#include "rest/table_reply.h"

#include "base/os.h"
#include "base/trace.h"
#include "rest/internal.h"
#include "rest/vending.h"
#include "storage/driver.h"

#include <strings.h>

enum {
    EARLY_RENEWAL_MS = 5 * 60 * 1000,
    UNSTATED_LIFETIME_MS = 5 * 60 * 1000
};

static const storage_property_names *names_for(const table_reply *table) {
    return &storage_drivers[table->table_folder.store]->properties;
}

static object_store *own_service(table_reply *table) {
    return &table->store.services[table->table_folder.store];
}

/* The region that the catalog states. It becomes part of a host name, so one with other characters
 * than a region has is ignored. */
static const char *stated_region(const storage_property_names *names, const pairs *stated,
                                 const char *fallback) {
    const char *region =
        pairs_text(stated, names->regions[0], pairs_text(stated, names->regions[1], ""));
    bool plain = *region && !region[strspn(region, "abcdefghijklmnopqrstuvwxyz0123456789-")];
    return plain ? region : fallback;
}

static void note_expiry(const pairs *stated, table_reply *out) {
    int64_t now = os->wall_ms();
    int64_t expires = pairs_int(stated, names_for(out)->vended_expiry, 0);
    int64_t left = expires > now ? expires - now : 0;
    int64_t early = left / 2 < EARLY_RENEWAL_MS ? left / 2 : EARLY_RENEWAL_MS;
    int64_t stale_at = expires ? now + left - early : now + UNSTATED_LIFETIME_MS;
    if (stale_at < out->keys_stale_at_ms)
        out->keys_stale_at_ms = stale_at;
}

/* `prefix` is what the properties are for; it need not be a whole location. */
static status localize(arena *scope, const table_reply *table, const char *prefix, pairs *stated,
                       error *err) {
    const storage_driver *driver = storage_drivers[table->table_folder.store];
    if (!driver->localize)
        return OK;
    location named;
    bool is_named = location_parse(scope, prefix, &named, err) == OK &&
                    named.store == table->table_folder.store;
    return driver->localize(scope, is_named ? &named : &table->table_folder, stated, err);
}

/* Adds a grant if `stated` holds keys for the table's kind of store. */
static status add_grant(arena *scope, const char *prefix, const pairs *stated, table_reply *out,
                        error *err) {
    static const credential_provider *const in_reply[] = {&properties_provider, NULL};
    const storage_property_names *names = names_for(out);
    const object_store *own = own_service(out);
    object_store vended = {.endpoint = own->endpoint,
                           .region = stated_region(names, stated, own->region),
                           .credentials = {.settings = *stated, .property_names = &names->vended},
                           .addressing = own->addressing};
    credentials_find(&vended.credentials, in_reply);
    const credentials *keys = &vended.credentials.fixed;
    bool has_sas = keys->session_token && storage_drivers[out->table_folder.store]->localize;
    if (!keys->token && !has_sas && !(keys->access_key && keys->secret_key))
        return OK;
    if (!vended.endpoint) {
        vended.endpoint = pairs_get(stated, names->endpoint);
        vended.addressing = storage_addressing(stated, names->path_style);
    }
    /* Locations are compared in their normal spelling; a prefix may be as short as "s3". */
    store_kind kind = STORE_FILE;
    const char *rest = NULL;
    if (storage_find_scheme(prefix, &kind, &rest))
        TRY_ALLOC(prefix = text_format(scope, "%s%s", storage_drivers[kind]->scheme, rest), err);
    TRACE("auth", "using vended credentials for %s", *prefix ? prefix : out->table_folder.uri);
    const char *scheme = storage_drivers[out->table_folder.store]->scheme;
    if (text_starts_with(scheme, prefix)) /* one cloud's keys must not go to another */
        prefix = scheme;
    storage_grant *grant = VECTOR_PUSH(scope, &out->store.grants);
    TRY_ALLOC(grant, err);
    *grant = (storage_grant){prefix, vended, pairs_int(stated, names->vended_expiry, 0)};
    note_expiry(stated, out);
    return OK;
}

static status add_grants(arena *scope, const json *body, const pairs *stated, table_reply *out,
                         error *err) {
    const char *session_token = names_for(out)->vended.session_token;
    TRY(add_grant(scope, "", stated, out, err));
    JSON_EACH (entry, json_get(body, "storage-credentials")) {
        const char *prefix = NULL;
        pairs own = {0};
        TRY_IN(json_get_text(entry, "prefix", JSON_REQUIRED, &prefix, err), err,
               "'storage-credentials'");
        TRY_ALLOC(pairs_merge(scope, &own, stated), err);
        if (session_token) /* it belongs to the keys that it came with */
            pairs_remove(&own, session_token);
        TRY(json_to_pairs(scope, json_get(entry, "config"), &own, err));
        TRY(localize(scope, out, prefix, &own, err));
        TRY(add_grant(scope, prefix, &own, out, err));
    }
    return OK;
}

/* What the catalog says of storage, without our own settings that were merged in. */
static status collect_stated(arena *scope, catalog *from, const json *body, deadline due,
                             pairs *stated, error *err) {
    SCRATCH(work);
    const catalog_config *served = NULL;
    TRY(catalog_get_config(&work, from, due, &served, err));
    for (size_t i = 0; i < served->properties.count; i++) {
        const pair *item = &served->properties.items[i];
        if (!text_equal(pairs_get(catalog_settings(from), item->key), item->value))
            TRY_ALLOC(pairs_add(scope, stated, text_copy(scope, item->key),
                                text_copy(scope, item->value)),
                      err);
    }
    return json_to_pairs(scope, json_get(body, "config"), stated, err);
}

static const char *stated_endpoint(const json *body, const pairs *stated, const char *key) {
    const char *endpoint = pairs_get(stated, key);
    JSON_EACH (entry, json_get(body, "storage-credentials"))
        if (!endpoint)
            endpoint = json_text(json_get(json_get(entry, "config"), key));
    return endpoint;
}

static status choose_endpoints(arena *scope, catalog *from, const json *body, const pairs *stated,
                               table_reply *out, error *err) {
    const pairs *settings = catalog_settings(from);
    const storage_property_names *names = names_for(out);
    const char *key = names->endpoint;
    const char *endpoint = stated_endpoint(body, stated, key);
    object_store *own = own_service(out);
    if (!pairs_get(settings, names->regions[0]) && !pairs_get(settings, names->regions[1]))
        own->region = stated_region(names, stated, own->region);
    if (!own->endpoint && endpoint && catalog_trusts(from, endpoint))
        own->endpoint = endpoint;
    if (!own->endpoint && endpoint)
        TRY_ALLOC(own->refusal = text_format(scope,
                                             "the catalog keeps this table at the endpoint %.200s, "
                                             "which the config does not name; if it may have the "
                                             "storage keys, set %s in [catalog.%s]",
                                             endpoint, key, catalog_name(from)),
                  err);

    const char *engine_endpoint = pairs_get(settings, "clickhouse.s3.endpoint");
    out->engine_store =
        (object_store){.endpoint = engine_endpoint ? engine_endpoint : own->endpoint,
                       .region = own->region,
                       .addressing = own->addressing};
    out->engine_refusal = engine_endpoint ? NULL : own->refusal;
    return OK;
}

static status allow_locations(arena *scope, const pairs *settings, table_reply *out, error *err) {
    const char *allowed = pairs_get(settings, "allowed-locations");
    const location *folder = &out->table_folder;
    if (!allowed && storage_drivers[folder->store]->has_buckets)
        TRY_ALLOC(allowed =
                      slice_copy(scope, (slice){folder->uri, (size_t)(folder->path - folder->uri)}),
                  err);
    return location_parse_list(scope, allowed, &out->store.allowed, err);
}

static status set_up_storage(arena *scope, catalog *from, const json *body, deadline due,
                             table_reply *out, error *err) {
    const pairs *settings = catalog_settings(from);
    out->store = from->storage;
    TRY(location_parse(scope, out->metadata.location, &out->table_folder, err));
    TRY(allow_locations(scope, settings, out, err));
    if (!storage_drivers[out->table_folder.store]->has_buckets)
        return OK;
    pairs stated = {0};
    TRY(collect_stated(scope, from, body, due, &stated, err));
    TRY(localize(scope, out, "", &stated, err));
    out->store.stated = stated;
    TRY(choose_endpoints(scope, from, body, &stated, out, err));
    return vending_is_accepted(from, out->table_folder.store)
               ? add_grants(scope, body, &stated, out, err)
               : OK;
}

static status parse_body(arena *scope, slice text, json **body, table_reply *out, error *err) {
    static const char *const raw_paths[] = {METADATA_RAW_PATHS("metadata."), NULL};
    json *metadata = NULL;
    TRY(json_parse_padded(scope, text, raw_paths, body, err));
    TRY(json_get_text(*body, "metadata-location", JSON_OPTIONAL, &out->metadata_location, err));
    TRY(json_get_object(*body, "metadata", JSON_REQUIRED, &metadata, err));
    return metadata_parse(scope, metadata, &out->metadata, err);
}

/* The catalog may filter rows or mask columns as it plans, so reading the manifests ourselves could
 * give rows that it would not. */
static status check_planning_mode(catalog *from, const json *body, deadline due, error *err) {
    static const char key[] = "scan-planning-mode";
    SCRATCH(work);
    const catalog_config *served = NULL;
    TRY(catalog_get_config(&work, from, due, &served, err));
    const char *mode = json_text(json_get(json_get(body, "config"), key));
    if (!mode)
        mode = pairs_text(&served->properties, key, "client");
    if (strcasecmp(mode, "client") == 0)
        return OK;
    error_set(err, ERR_UNSUPPORTED,
              "catalog '%s' sets %s to '%.40s', which rules out this table: icefence plans scans "
              "itself",
              catalog_name(from), key, mode);
    error_advise(err, "allow client planning there, or use another engine");
    return ERR_UNSUPPORTED;
}

status table_reply_parse(arena *scope, catalog *from, slice body, deadline due, table_reply *out,
                         error *err) {
    *out = (table_reply){.keys_stale_at_ms = INT64_MAX};
    json *root = NULL;
    TRY_IN(parse_body(scope, body, &root, out, err), err, "the reply of catalog '%s'",
           catalog_name(from));
    TRY(check_planning_mode(from, root, due, err));
    return set_up_storage(scope, from, root, due, out, err);
}
