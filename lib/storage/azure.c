/* The storage drivers for Azure: abfss://CONTAINER@ACCOUNT.dfs.core.windows.net/PATH, and the same
 * as wasbs:// with .blob. for .dfs. Both reach the same files, over HTTPS. They are two drivers so
 * that a table keeps its spelling, by which other engines look up their keys. */
#include "storage/azure.h"

static bool is_bucket(slice name) {
    const char *at = memchr(name.data, '@', name.size);
    if (!at)
        return false;
    size_t size = (size_t)(at - name.data), skipped = name.data[0] == '$'; /* as in $root */
    return storage_is_host_name((slice){name.data + skipped, size - skipped}) &&
           storage_is_host_name((slice){at + 1, name.size - size - 1});
}

static status localize(arena *scope, const location *table_folder, pairs *properties, error *err) {
    azure_account account;
    TRY(azure_account_of(scope, properties, table_folder, &account, err));
    const pair plain[] = {{"adls.account-name", account.name},
                          {"adls.account-key", account.key},
                          {"adls.sas-token", account.sas},
                          {"adls.sas-token-expires-at-ms", account.sas_expiry},
                          {"adls.endpoint", account.endpoint}};
    for (size_t i = 0; i < COUNT_OF(plain); i++) {
        pairs_remove(properties, plain[i].key);
        if (plain[i].value)
            TRY_ALLOC(pairs_add(scope, properties, plain[i].key, plain[i].value), err);
    }
    return OK;
}

static status append(void *out, slice bytes, error *err) {
    buf_slice(out, bytes);
    return buf_check(out, "the end of the file", err);
}

/* Azure takes no range that is counted from the end. */
static status read_tail(arena *scope, const storage *store, const location *file, size_t size,
                        slice *contents, int64_t *file_size, error *err) {
    stored_file info;
    TRY(object_stat(store, file, &info, err));
    *file_size = info.size;
    int64_t wanted = (uint64_t)info.size < size ? info.size : (int64_t)size;
    buf tail = buf_make(scope, size);
    if (wanted > 0)
        TRY(object_read_range(store, file, info.size - wanted, wanted, (byte_sink){append, &tail},
                              err));
    *contents = buf_contents(&tail);
    return OK;
}

static const credential_provider *const providers[] = {
    &azure_keys_provider, &azure_environment_provider, AZURE_TOKEN_PROVIDERS, NULL};

#define AZURE_DRIVER                                                                               \
    .has_buckets = true, .is_bucket = is_bucket,                                                   \
    .bucket_form = "CONTAINER@ACCOUNT.dfs.core.windows.net", .needs_gateway = "Azure",             \
    .properties = {.endpoint = "adls.endpoint",                                                    \
                   .vended = {.access_key = "adls.account-name",                                   \
                              .secret_key = "adls.account-key",                                    \
                              .session_token = "adls.sas-token",                                   \
                              .token = "adls.token"},                                              \
                   .vended_expiry = "adls.sas-token-expires-at-ms"},                               \
    .providers = providers, .localize = localize, .protocol = &azure_protocol,                     \
    .read_tail = read_tail, OBJECT_OPERATIONS

const storage_driver abfs_driver = {
    .scheme = "abfss://",
    .spellings = (const char *const[]){"abfss://", "abfs://", NULL},
    AZURE_DRIVER,
};

const storage_driver wasb_driver = {
    .scheme = "wasbs://",
    .spellings = (const char *const[]){"wasbs://", "wasb://", NULL},
    AZURE_DRIVER,
};
