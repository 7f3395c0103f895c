/* Turns Iceberg's storage properties into the settings of each object store, by the property names
 * that its driver gives. */
#include "config/config.h"
#include "storage/driver.h"

#include <strings.h>

extern const config_key storage_keys[];

static const config_key *const declared[] = {storage_keys, NULL};

store_addressing storage_addressing(const pairs *properties, const char *path_style_key) {
    if (pairs_bool(properties, path_style_key, false))
        return ADDRESSING_PATH;
    return pairs_bool(properties, path_style_key, true) ? ADDRESSING_DEFAULT
                                                        : ADDRESSING_VIRTUAL_HOST;
}

storage storage_from_properties(const pairs *properties) {
    storage store = {.properties = properties ? *properties : (pairs){0}};
    for (size_t kind = 0; kind < STORE_KINDS; kind++) {
        const storage_driver *driver = storage_drivers[kind];
        const storage_property_names *names = &driver->properties;
        if (!driver->has_buckets)
            continue;
        object_store *service = &store.services[kind];
        service->endpoint = pairs_get(properties, names->endpoint);
        service->region =
            pairs_text(properties, names->regions[0], pairs_get(properties, names->regions[1]));
        service->addressing = storage_addressing(properties, names->path_style);
        service->credentials =
            (credential_source){.settings = properties ? *properties : (pairs){0},
                                .property_names = &names->configured};
        credentials_find(&service->credentials, driver->providers);
        if (driver->set_defaults)
            driver->set_defaults(service);
    }
    return store;
}

status storage_add_identity(arena *owner, storage *store, error *err) {
    for (size_t kind = 0; kind < STORE_KINDS; kind++) {
        credential_source *source = &store->services[kind].credentials;
        if (!source->provider || !source->provider->fetch)
            continue;
        TRY_ALLOC(source->cache = credential_cache_new(owner), err);
        source->login.tls.ca_file = store->tls.ca_file; /* ssl.verify never applies to a cloud */
        source->is_optional = !source->is_configured;
        if (source->is_optional && storage_drivers[kind]->may_be_public)
            credential_cache_start_unsigned(source->cache);
    }
    return OK;
}

bool storage_is_property(const char *key) {
    return config_find_key(declared, "catalog.", key) != NULL;
}

static status refuse_key(const char *key, const char *source, error *err) {
    const char *nearest = NULL;
    size_t best = 0;
    for (const config_key *known = storage_keys; known->key; known++)
        nearest = text_is_nearer(key, known->key, &best) ? known->key : nearest;
    error_set(err, ERR_INVALID, "%s has no key '%s'", source, key);
    if (nearest)
        error_advise(err, "did you mean '%s'?", nearest);
    return ERR_INVALID;
}

status storage_check_properties(const pairs *properties, const char *source, error *err) {
    for (size_t i = 0; i < properties->count; i++) {
        const char *key = properties->items[i].key, *value = properties->items[i].value;
        const config_key *known = config_find_key(declared, "catalog.", key);
        if (!known)
            return refuse_key(key, source, err);
        if (known->type == CONFIG_BOOL && strcasecmp(value, "true") != 0 &&
            strcasecmp(value, "false") != 0)
            return FAIL(err, ERR_INVALID, "%s %s takes true or false, not '%s'", source, key,
                        value);
    }
    return OK;
}
