/* The config keys of a [clickhouse.NAME] section, which says how to connect to a server. */
#include "config/config.h"

const config_key clickhouse_keys[] = {
    {"clickhouse.", "url", CONFIG_URL, NULL},
    {"clickhouse.", "user", CONFIG_TEXT, NULL},
    {"clickhouse.", "password", CONFIG_SECRET, NULL},
    {"clickhouse.", "auth", CONFIG_CHOICE, "password|certificate"},
    {"clickhouse.", "cluster", CONFIG_TEXT, NULL},
    {"clickhouse.", "timeout-ms", CONFIG_NUMBER, NULL},
    {"clickhouse.", "setting.*", CONFIG_TEXT, NULL},
    {"clickhouse.", "ssl.cabundle", CONFIG_PATH, NULL},
    {"clickhouse.", "ssl.client.cert", CONFIG_PATH, NULL},
    {"clickhouse.", "ssl.client.key", CONFIG_PATH, NULL},
    {"clickhouse.", "ssl.verify", CONFIG_BOOL, NULL},
    {0},
};
