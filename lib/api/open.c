/* Reads the config file against the keys that each folder declares, and makes a client from it. The
 * keys are gathered here because only this folder may depend on all the others. */
#include "api/open.h"

#include <stdlib.h>

/* Each declares the config keys of one folder, in the file of its name. */
#define KEY_LISTS(X)                                                                               \
    X(clickhouse_keys)                                                                             \
    X(commit_keys)                                                                                 \
    X(follow_keys)                                                                                 \
    X(plan_keys)                                                                                   \
    X(read_keys)                                                                                   \
    X(rest_keys)                                                                                   \
    X(gateway_keys)                                                                                \
    X(serve_keys)                                                                                  \
    X(storage_keys)                                                                                \
    X(upkeep_keys)

#define DECLARE(name) extern const config_key name[];
KEY_LISTS(DECLARE)

#define ENTRY(name) name,
const config_key *const all_config_keys[] = {KEY_LISTS(ENTRY) NULL};

const char *config_path(const char *path) {
    if (!path)
        path = getenv("ICEFENCE_CONFIG");
    return path && *path ? path : DEFAULT_CONFIG_PATH;
}

status client_open(arena *owner, const char *path, client **out, error *err) {
    config settings;
    TRY(config_load(owner, config_path(path), all_config_keys, &settings, err));
    return client_new(owner, &settings, out, err);
}

status client_open_for_sql(arena *owner, const char *path, client **out, error *err) {
    static const config_key unread[] = {
        {"job.", "*", CONFIG_TEXT, NULL}, {"clickhouse.", "*", CONFIG_TEXT, NULL}, {0}};
    static const config_key *const declared[] = {unread, KEY_LISTS(ENTRY) NULL};
    config settings;
    TRY(config_load(owner, config_path(path), declared, &settings, err));
    return client_new(owner, &settings, out, err);
}

status client_open_text(arena *owner, const char *text, client **out, error *err) {
    config settings;
    TRY(config_parse(owner, "config", slice_of(text), all_config_keys, &settings, err));
    return client_new(owner, &settings, out, err);
}
