/* The config keys of the [gateway] section that give its address, its key and how it plans. Those
 * of its byte cache are in serve_keys.c. */
#include "config/config.h"

const config_key gateway_keys[] = {
    {"gateway", "listen", CONFIG_TEXT, NULL},
    {"gateway", "access-key-id", CONFIG_TEXT, NULL},
    {"gateway", "secret-access-key", CONFIG_SECRET, NULL},
    {"gateway", "metadata-cache-size", CONFIG_SIZE, NULL},
    {"gateway", "recheck-ms", CONFIG_NUMBER, NULL},
    {"gateway", "planning-timeout-ms", CONFIG_NUMBER, NULL},
    {0},
};
