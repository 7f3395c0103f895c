/* The config keys that choose how a SELECT reads a table, and bound its size. */
#include "config/config.h"

const config_key plan_keys[] = {
    {"icefence", "plan", CONFIG_CHOICE, "auto|pinned|files|gateway"},
    {"catalog.", "plan", CONFIG_CHOICE, "auto|pinned|files|gateway"},
    {"catalog.", "clickhouse.max-query-size", CONFIG_SIZE, NULL},
    {0},
};
