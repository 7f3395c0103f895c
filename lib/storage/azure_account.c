/* Finds the keys and the address of an Azure storage account. Iceberg's libraries spell these in
 * several ways: for one account or for all, apart or in a connection string.
 *
 * Enforces R7 (Confined) for Azure: a location names its own host, and a catalog names the
 * location. So a request goes only to one of Microsoft's storage domains or to what the config
 * names, and one account's keys never go to another. */
#include "storage/azure.h"

#include <stdlib.h>
#include <strings.h>

static const char *const microsoft_domains[] = {"core.windows.net", "core.chinacloudapi.cn",
                                                "core.usgovcloudapi.net", "storage.azure.net",
                                                "fabric.microsoft.com"};

/* The variables of the Azure CLI and of adlfs, as the properties that they stand for. */
static const pair variables[] = {{"AZURE_STORAGE_CONNECTION_STRING", "adls.connection-string"},
                                 {"AZURE_STORAGE_ACCOUNT_NAME", "adls.account-name"},
                                 {"AZURE_STORAGE_ACCOUNT", "adls.account-name"},
                                 {"AZURE_STORAGE_ACCOUNT_KEY", "adls.account-key"},
                                 {"AZURE_STORAGE_KEY", "adls.account-key"},
                                 {"AZURE_STORAGE_SAS_TOKEN", "adls.sas-token"}};

typedef struct {
    const char *account, *dfs, *blob;
    const char *domain; /* what follows ".dfs." or ".blob.", or NULL */
} account_names;

static status names_of(arena *scope, const char *host, account_names *out, error *err) {
    TRY_ALLOC(host = text_lower(scope, slice_of(host)), err);
    *out = (account_names){slice_copy(scope, (slice){host, strcspn(host, ".")}), host, host, NULL};
    const char *service = strstr(host, ".dfs.") ? strstr(host, ".dfs.") : strstr(host, ".blob.");
    if (service) {
        out->domain = strchr(service + 1, '.') + 1;
        out->dfs = text_format(scope, "%.*s.dfs.%s", (int)(service - host), host, out->domain);
        out->blob = text_format(scope, "%.*s.blob.%s", (int)(service - host), host, out->domain);
    }
    TRY_ALLOC(out->account && out->dfs && out->blob, err);
    return OK;
}

/* The value of PREFIX.HOST, or of PREFIX.ACCOUNT as older libraries wrote it. */
static const char *for_account(const pairs *properties, const char *prefix,
                               const account_names *names) {
    const char *value = NULL;
    for (size_t i = 0; i < properties->count; i++) {
        const pair *item = &properties->items[i];
        if (!text_starts_with(item->key, prefix))
            continue;
        const char *name = item->key + strlen(prefix);
        if (strcasecmp(name, names->dfs) == 0 || strcasecmp(name, names->blob) == 0 ||
            strcasecmp(name, names->account) == 0)
            value = item->value;
    }
    return value;
}

/* "Key=value;Key=value", or as Iceberg's Java library takes it, a URL with or without a SAS. */
static status parse_connection_string(arena *scope, const char *text, pairs *out, error *err) {
    if (text && (text_starts_with(text, "https://") || text_starts_with(text, "http://"))) {
        size_t size = strcspn(text, "?");
        TRY_ALLOC(pairs_add(scope, out, "blobendpoint", slice_copy(scope, (slice){text, size})) &&
                      (!text[size] || pairs_add(scope, out, "sharedaccesssignature", text + size)),
                  err);
        return OK;
    }
    text_list pieces = {0};
    TRY_ALLOC(text_split(scope, text, ';', &pieces), err);
    for (size_t i = 0; i < pieces.count; i++) {
        const char *piece = pieces.items[i], *equals = strchr(piece, '=');
        if (!equals)
            return FAIL(err, ERR_CONFIG,
                        "adls.connection-string is neither a URL nor Key=value pairs; copy it "
                        "whole from the storage account");
        slice key = slice_trim((slice){piece, (size_t)(equals - piece)});
        TRY_ALLOC(pairs_add(scope, out, text_lower(scope, key),
                            slice_copy(scope, slice_trim(slice_of(equals + 1)))),
                  err);
    }
    return OK;
}

static bool is_own_url(const char *url, const char *host) {
    size_t size = strlen(host);
    const char *rest = text_starts_with(url, "https://") ? url + strlen("https://") : "";
    return strncasecmp(rest, host, size) == 0 && rest[size + strspn(rest + size, "/")] == '\0';
}

static void choose_address(const account_names *names, const char *stated_domain,
                           azure_account *out) {
    bool trusted = names->domain && text_equal(names->domain, stated_domain);
    for (size_t i = 0; i < COUNT_OF(microsoft_domains); i++)
        trusted |= text_equal(names->domain, microsoft_domains[i]);
    out->host = trusted ? names->blob : NULL;
    /* Java's endpoint is that of the Data Lake API. */
    if (trusted && out->endpoint &&
        (is_own_url(out->endpoint, names->dfs) || is_own_url(out->endpoint, names->blob)))
        out->endpoint = NULL;
}

status azure_account_of(arena *scope, const pairs *properties, const location *object,
                        azure_account *out, error *err) {
    const char *at = strchr(object->bucket, '@');
    account_names names;
    TRY(names_of(scope, at + 1, &names, err));
    *out = (azure_account){.name = names.account};
    TRY_ALLOC(out->container =
                  slice_copy(scope, (slice){object->bucket, (size_t)(at - object->bucket)}),
              err);

    pairs general = {0}, own = {0};
    TRY(parse_connection_string(scope, pairs_get(properties, "adls.connection-string"), &general,
                                err));
    TRY(parse_connection_string(scope, for_account(properties, "adls.connection-string.", &names),
                                &own, err));
    const char *name = pairs_text(properties, "adls.account-name",
                                  pairs_text(properties, "adls.auth.shared-key.account.name",
                                             pairs_get(&general, "accountname")));
    if (name && strcasecmp(name, names.account) != 0) {
        general = (pairs){0};
    } else {
        out->key = pairs_text(properties, "adls.account-key",
                              pairs_text(properties, "adls.auth.shared-key.account.key",
                                         pairs_get(&general, "accountkey")));
        out->sas =
            pairs_text(properties, "adls.sas-token", pairs_get(&general, "sharedaccesssignature"));
        out->endpoint =
            pairs_text(properties, "adls.endpoint", pairs_get(&general, "blobendpoint"));
    }
    const char *own_sas = for_account(properties, "adls.sas-token.", &names);
    out->key = pairs_text(&own, "accountkey", out->key);
    out->sas = own_sas ? own_sas : pairs_text(&own, "sharedaccesssignature", out->sas);
    out->sas_expiry = for_account(properties, "adls.sas-token-expires-at-ms.", &names);
    out->endpoint = pairs_text(&own, "blobendpoint", out->endpoint);
    out->token = pairs_get(properties, "adls.token");
    choose_address(&names,
                   pairs_text(&own, "endpointsuffix", pairs_get(&general, "endpointsuffix")), out);
    return OK;
}

static const char *variable(size_t index) {
    const char *value = getenv(variables[index].key);
    return value && *value ? value : NULL;
}

status azure_own_account(arena *scope, const storage *store, const object_store *service,
                         const location *object, azure_account *out, error *err) {
    pairs properties = {0};
    if (service->credentials.provider == &azure_environment_provider)
        for (size_t i = 0; i < COUNT_OF(variables); i++)
            if (variable(i))
                TRY_ALLOC(pairs_add(scope, &properties, variables[i].value, variable(i)), err);
    TRY_ALLOC(pairs_merge(scope, &properties, &store->properties), err);
    return azure_account_of(scope, &properties, object, out, err);
}

static bool holds_key(const char *key, const char *value) {
    if (text_starts_with(key, "adls.connection-string"))
        return strcasestr(value, "AccountKey") || strcasestr(value, "sig=");
    return text_equal(key, "adls.account-key") || text_equal(key, "adls.token") ||
           text_equal(key, "adls.auth.shared-key.account.key") ||
           text_equal(key, "adls.sas-token") || text_starts_with(key, "adls.sas-token.");
}

static bool find_in_config(credential_source *source) {
    for (size_t i = 0; i < source->settings.count; i++)
        if (holds_key(source->settings.items[i].key, source->settings.items[i].value))
            return source->is_configured = true;
    return false;
}

static bool find_in_environment(credential_source *source) {
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        if (variable(i) && holds_key(variables[i].value, variable(i))) {
            source->fixed.origin = variables[i].key;
            return true;
        }
    }
    return false;
}

const credential_provider azure_keys_provider = {"the config", find_in_config, NULL};
const credential_provider azure_environment_provider = {"AZURE_STORAGE_KEY", find_in_environment,
                                                        NULL};
