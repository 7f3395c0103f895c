#include "config/config.h"

const config_key follow_keys[] = {
    {"follow", "metrics-listen", CONFIG_TEXT, NULL},
    {"job.", "type", CONFIG_CHOICE, "attach|refresh|append"},
    {"job.", "server", CONFIG_TEXT, NULL},
    {"job.", "table", CONFIG_TEXT, NULL},
    {"job.", "target", CONFIG_TEXT, NULL},
    {"job.", "poll-ms", CONFIG_NUMBER, NULL},
    {"job.", "max-backoff-ms", CONFIG_NUMBER, NULL},
    {"job.", "step-timeout-ms", CONFIG_NUMBER, NULL},
    {"job.", "namespace", CONFIG_TEXT, NULL},
    {"job.", "database", CONFIG_TEXT, NULL},
    {"job.", "as", CONFIG_CHOICE, "table|view"},
    {"job.", "views", CONFIG_TEXT, NULL},
    {"job.", "work-database", CONFIG_TEXT, NULL},
    {"job.", "step-files", CONFIG_NUMBER, NULL},
    {"job.", "step-size", CONFIG_SIZE, NULL},
    {"job.", "skip-deletes", CONFIG_BOOL, NULL},
    {"job.", "schema-changes", CONFIG_CHOICE, "apply|report"},
    {0},
};
