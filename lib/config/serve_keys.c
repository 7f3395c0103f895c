/* The config keys of the [gateway] section that size its cache and limit its connections. */
#include "config/config.h"

const config_key serve_keys[] = {
    {"gateway", "cache-dir", CONFIG_PATH, NULL},
    {"gateway", "cache-memory-size", CONFIG_SIZE, NULL},
    {"gateway", "cache-disk-size", CONFIG_SIZE, NULL},
    {"gateway", "cache-idle-ms", CONFIG_NUMBER, NULL},
    {"gateway", "fetch-timeout-ms", CONFIG_NUMBER, NULL},
    {"gateway", "max-connections", CONFIG_NUMBER, NULL},
    {0},
};
