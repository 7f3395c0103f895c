/* The config keys of expire and gc. */
#include "config/config.h"

const config_key upkeep_keys[] = {
    {"catalog.", "expire.timeout-ms", CONFIG_NUMBER, NULL},
    {"catalog.", "gc.grace-period-ms", CONFIG_NUMBER, NULL},
    {"catalog.", "gc.neighbours", CONFIG_CHOICE, "catalog|namespace|none"},
    {"catalog.", "gc.outside-folders", CONFIG_BOOL, NULL},
    {0},
};
