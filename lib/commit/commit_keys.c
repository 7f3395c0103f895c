/* The config keys for retrying commits, and for a table's staging prefixes. */
#include "config/config.h"

extern const config_key commit_keys[];

const config_key commit_keys[] = {
    {"catalog.", "commit.retry.total-timeout-ms", CONFIG_NUMBER, NULL},
    {"catalog.", "commit.retry.num-retries", CONFIG_NUMBER, NULL},
    {"catalog.", "commit.retry.min-wait-ms", CONFIG_NUMBER, NULL},
    {"catalog.", "commit.retry.max-wait-ms", CONFIG_NUMBER, NULL},
    {"catalog.", "commit.room-ms", CONFIG_NUMBER, NULL},
    {"table.", "staging-prefix", CONFIG_TEXT, NULL},
    {"table.", "staging-owned", CONFIG_BOOL, NULL},
    {"table.", "sql-replace-partitions", CONFIG_BOOL, NULL},
    {"table.", "sql-writers", CONFIG_TEXT, NULL},
    {0},
};
