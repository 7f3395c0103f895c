#include "api/open.h"

#include <stdlib.h>

#define ENTRY(name) extern const config_key name[];
#include "config_keys.inc"
#undef ENTRY

#define ENTRY(name) name,
const config_key *const all_config_keys[] = {
#include "config_keys.inc"
    NULL};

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

status client_open_text(arena *owner, const char *text, client **out, error *err) {
    config settings;
    TRY(config_parse(owner, "config", slice_of(text), all_config_keys, &settings, err));
    return client_new(owner, &settings, out, err);
}
