/* Makes a catalog client for each [catalog.NAME] section, and the caches of tables and manifests.
 * Nothing is sent until a table is looked up. */
#include "table/client.h"

#include "storage/location.h"

#include <strings.h>

enum {
    /* Under the 10 s that ClickHouse waits for a function, so that our message is the one shown. */
    DEFAULT_TIMEOUT_MS = 8000,
    DEFAULT_TABLE_CACHE_MIB = 128,
    DEFAULT_MANIFEST_CACHE_MIB = 128
};

static catalog *find(const client *from, const char *name) {
    for (size_t i = 0; i < from->catalogs.count; i++)
        if (strcasecmp(catalog_name(from->catalogs.items[i]), name) == 0)
            return from->catalogs.items[i];
    return NULL;
}

static status add_catalog(arena *owner, client *made, const config_section *section, error *err) {
    SCRATCH(work);
    location_list allowed = {0};
    bool matches = false;
    const pairs *values = &section->values;
    TRY_IN(location_parse_list(&work, pairs_get(values, "allowed-locations"), &allowed, err), err,
           "allowed-locations");
    TRY_IN(table_id_matches(pairs_text(values, "sql.tables", ""), &(table_id){0}, &matches, err),
           err, "sql.tables");
    if (find(made, section->name))
        return FAIL(err, ERR_CONFIG, "another catalog has that name in another letter case");
    catalog **slot = VECTOR_PUSH(owner, &made->catalogs);
    TRY_ALLOC(slot, err);
    return catalog_new(owner, section->name, values, slot, err);
}

static cache *sized_cache(arena *owner, const pairs *general, const char *key, size_t mebibytes) {
    return cache_new(owner, (size_t)pairs_int(general, key, (int64_t)(mebibytes * MIB)));
}

status client_new(arena *owner, const config *settings, client **out, error *err) {
    client *made = NEW(owner, client);
    TRY_ALLOC(made, err);
    made->settings = *settings;
    made->general = config_values(settings, "icefence", NULL);
    made->state_dir = pairs_text(made->general, "state-dir", "/var/lib/icefence");
    for (size_t i = 0; i < settings->sections.count; i++) {
        const config_section *section = &settings->sections.items[i];
        status result =
            text_equal(section->kind, "catalog") ? add_catalog(owner, made, section, err) : OK;
        if (result == OK)
            continue;
        error_prefix(err, "%s, line %d: [catalog.%s]", settings->path, section->line,
                     section->name);
        return result == ERR_MEMORY ? result : (err->code = ERR_CONFIG);
    }
    made->tables = sized_cache(owner, made->general, "table-cache-size", DEFAULT_TABLE_CACHE_MIB);
    made->manifests =
        sized_cache(owner, made->general, "manifest-cache-size", DEFAULT_MANIFEST_CACHE_MIB);
    TRY_ALLOC(made->tables && made->manifests, err);
    *out = made;
    return OK;
}

status client_catalog(const client *from, const char *name, catalog **out, error *err) {
    *out = find(from, name ? name : "default");
    if (!*out && !name && from->catalogs.count == 1)
        *out = from->catalogs.items[0];
    if (*out)
        return OK;
    SCRATCH(scope);
    buf known = buf_make(&scope, ERROR_MESSAGE_SIZE / 4);
    for (size_t i = 0; i < from->catalogs.count; i++)
        buf_format(&known, "%s%s", i ? ", " : "", catalog_name(from->catalogs.items[i]));
    return FAIL(err, ERR_CONFIG, "unknown catalog '%s': %s has no [catalog.%s]%s%s",
                name ? name : "default", from->settings.path, name ? name : "default",
                known.size ? "; it has " : "", buf_contents(&known).data);
}

int64_t client_timeout_ms(const client *from, const catalog *in) {
    return pairs_int(catalog_settings(in), "timeout-ms",
                     pairs_int(from->general, "timeout-ms", DEFAULT_TIMEOUT_MS));
}

int64_t client_longest_timeout_ms(const client *from) {
    int64_t longest = 0;
    for (size_t i = 0; i < from->catalogs.count; i++) {
        int64_t own = client_timeout_ms(from, from->catalogs.items[i]);
        longest = own > longest ? own : longest;
    }
    return longest;
}
