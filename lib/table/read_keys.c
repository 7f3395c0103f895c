/* The config keys of the [icefence] section that every program reads, and those of a catalog that
 * govern how its tables are looked up and read. */
#include "config/config.h"

const config_key read_keys[] = {
    {"icefence", "state-dir", CONFIG_PATH, NULL},
    {"icefence", "trace-file", CONFIG_PATH, NULL},
    {"icefence", "timeout-ms", CONFIG_NUMBER, NULL},
    {"icefence", "table-cache-size", CONFIG_SIZE, NULL},
    {"icefence", "manifest-cache-size", CONFIG_SIZE, NULL},
    {"catalog.", "timeout-ms", CONFIG_NUMBER, NULL},
    {"catalog.", "sql.max-workers", CONFIG_NUMBER, NULL},
    {"catalog.", "sql.tables", CONFIG_TEXT, NULL},
    {"catalog.", "verify", CONFIG_CHOICE, "storage|catalog"},
    {"catalog.", "verify.max-metadata-size", CONFIG_SIZE, NULL},
    {"catalog.", "clickhouse.named-collection", CONFIG_TEXT, NULL},
    {"catalog.", "clickhouse.cluster", CONFIG_TEXT, NULL},
    {0},
};
