/* Enforces R7 (Confined) for storage keys: an endpoint that a reply names gets only the keys that
 * came with it. Ours and ClickHouse's go to endpoints that the config names. */
#include "rest/table_reply.h"

#include "base/os.h"

enum {
    EARLY_RENEWAL_MS = 5 * 60 * 1000,
    UNSTATED_LIFETIME_MS = 5 * 60 * 1000
};

static const char *endpoint_key(store_kind kind) {
    return kind == STORE_GCS ? "gcs.service.host" : "s3.endpoint";
}

static object_store *service_of(storage *store, store_kind kind) {
    return kind == STORE_GCS ? &store->gcs : &store->s3;
}

/* The region becomes part of a host name. */
static const char *stated_region(const pairs *stated, const char *fallback) {
    const char *region = pairs_text(stated, "s3.region", pairs_text(stated, "client.region", ""));
    bool plain = *region && !region[strspn(region, "abcdefghijklmnopqrstuvwxyz0123456789-")];
    return plain ? region : fallback;
}

static void note_expiry(const pairs *stated, table_reply *out) {
    int64_t now = os->wall_ms();
    int64_t expires = pairs_int(stated, "s3.session-token-expires-at-ms",
                                pairs_int(stated, "gcs.oauth2.token-expires-at", 0));
    int64_t left = expires > now ? expires - now : 0;
    int64_t early = left / 2 < EARLY_RENEWAL_MS ? left / 2 : EARLY_RENEWAL_MS;
    int64_t stale_at = expires ? now + left - early : now + UNSTATED_LIFETIME_MS;
    if (stale_at < out->keys_stale_at_ms)
        out->keys_stale_at_ms = stale_at;
}

/* Adds a grant if `stated` holds keys for the table's kind of store. */
static status add_grant(arena *scope, const char *prefix, const pairs *stated, table_reply *out,
                        error *err) {
    store_kind kind = out->table_folder.store;
    const object_store *own = service_of(&out->store, kind);
    object_store vended = {.endpoint = own->endpoint, .virtual_hosts = own->virtual_hosts};
    if (kind == STORE_GCS)
        vended.bearer_token = pairs_get(stated, "gcs.oauth2.token");
    else
        vended.identity = (aws_identity){
            pairs_get(stated, "s3.access-key-id"), pairs_get(stated, "s3.secret-access-key"),
            pairs_get(stated, "s3.session-token"), stated_region(stated, own->identity.region)};
    if (!vended.bearer_token && !(vended.identity.access_key && vended.identity.secret_key))
        return OK;
    if (!vended.endpoint) {
        vended.endpoint = pairs_get(stated, endpoint_key(kind));
        vended.virtual_hosts = !pairs_bool(stated, "s3.path-style-access", true);
    }
    /* Locations are compared in their normal spelling; a prefix may be as short as "s3". */
    const char *rest = strstr(prefix, "://");
    if (rest && (text_starts_with(prefix, "s3") || text_starts_with(prefix, "g")))
        TRY_ALLOC(prefix = text_format(scope, "%s%s", prefix[0] == 's' ? "s3" : "gs", rest), err);
    storage_grant *grant = VECTOR_PUSH(scope, &out->store.grants);
    TRY_ALLOC(grant, err);
    *grant = (storage_grant){prefix, vended};
    note_expiry(stated, out);
    return OK;
}

static status add_grants(arena *scope, const json *body, const pairs *stated, table_reply *out,
                         error *err) {
    TRY(add_grant(scope, "", stated, out, err));
    JSON_EACH (entry, json_get(body, "storage-credentials")) {
        const char *prefix = NULL;
        pairs own = {0};
        TRY_IN(json_get_text(entry, "prefix", JSON_REQUIRED, &prefix, err), err,
               "'storage-credentials'");
        TRY_ALLOC(pairs_merge(scope, &own, stated), err);
        pairs_remove(&own, "s3.session-token");
        TRY(json_to_pairs(scope, json_get(entry, "config"), &own, err));
        TRY(add_grant(scope, prefix, &own, out, err));
    }
    return OK;
}

/* What the catalog says of storage, without our own settings that the offer has merged in. */
static status collect_stated(arena *scope, catalog *from, const json *body, deadline due,
                             pairs *stated, error *err) {
    SCRATCH(work);
    const catalog_offer *offer = NULL;
    TRY(catalog_get_offer(&work, from, due, &offer, err));
    for (size_t i = 0; i < offer->properties.count; i++) {
        const pair *item = &offer->properties.items[i];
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
    const char *key = endpoint_key(out->table_folder.store);
    const char *endpoint = stated_endpoint(body, stated, key);
    object_store *own = service_of(&out->store, out->table_folder.store);
    if (out->table_folder.store == STORE_S3 && !pairs_get(settings, "s3.region") &&
        !pairs_get(settings, "client.region"))
        own->identity.region = stated_region(stated, own->identity.region);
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
                       .identity.region = own->identity.region,
                       .virtual_hosts = own->virtual_hosts};
    out->engine_refusal = engine_endpoint ? NULL : own->refusal;
    return OK;
}

static status allow_locations(arena *scope, const pairs *settings, table_reply *out, error *err) {
    const char *allowed = pairs_get(settings, "allowed-locations");
    const location *folder = &out->table_folder;
    if (!allowed && folder->store != STORE_FILE)
        TRY_ALLOC(allowed =
                      slice_copy(scope, (slice){folder->uri, (size_t)(folder->path - folder->uri)}),
                  err);
    return location_parse_list(scope, allowed, &out->store.allowed, err);
}

static status set_up_storage(arena *scope, catalog *from, const json *body, deadline due,
                             table_reply *out, error *err) {
    const pairs *settings = catalog_settings(from);
    out->store = storage_from_properties(settings);
    out->store.tls = catalog_tls(from);
    out->store.tls.cert_file = out->store.tls.key_file = NULL; /* those are for the catalog */
    TRY(location_parse(scope, out->metadata.location, &out->table_folder, err));
    TRY(allow_locations(scope, settings, out, err));
    if (out->table_folder.store == STORE_FILE)
        return OK;
    pairs stated = {0};
    TRY(collect_stated(scope, from, body, due, &stated, err));
    TRY(choose_endpoints(scope, from, body, &stated, out, err));
    const object_store *own = service_of(&out->store, out->table_folder.store);
    bool has_own_keys =
        own->bearer_token ||
        (out->table_folder.store == STORE_GCS ? own->identity.access_key != NULL
                                              : pairs_get(settings, "s3.access-key-id") != NULL);
    return pairs_bool(settings, "vended-credentials", !has_own_keys)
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

status table_reply_parse(arena *scope, catalog *from, slice body, deadline due, table_reply *out,
                         error *err) {
    *out = (table_reply){.keys_stale_at_ms = INT64_MAX};
    json *root = NULL;
    TRY_IN(parse_body(scope, body, &root, out, err), err, "the reply of catalog '%s'",
           catalog_name(from));
    return set_up_storage(scope, from, root, due, out, err);
}
