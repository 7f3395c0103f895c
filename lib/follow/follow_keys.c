/* The config keys of [follow] and [job.NAME], with the kind of value that each takes. Which type
 * of job takes which key is said by its job_type. */
#include "config/config.h"
#include "follow/job_type.h"

#define AS_CHOICE(name) "|" #name
static const char type_choices[] = JOB_TYPES(AS_CHOICE);

const config_key follow_keys[] = {
    {"follow", "metrics-listen", CONFIG_TEXT, NULL},
    {"catalog.", "max-polls-per-second", CONFIG_NUMBER, NULL},
    {"job.", "type", CONFIG_CHOICE, type_choices + 1},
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
    {"job.", "compact", CONFIG_BOOL, NULL},
    {"job.", "compact.min-files", CONFIG_NUMBER, NULL},
    {"job.", "compact.min-deletes", CONFIG_NUMBER, NULL},
    {"job.", "compact.max-size", CONFIG_SIZE, NULL},
    {"job.", "accept-null-loss", CONFIG_BOOL, NULL},
    {"job.", "expire", CONFIG_BOOL, NULL},
    {"job.", "expire.older-than-ms", CONFIG_NUMBER, NULL},
    {"job.", "expire.retain-last", CONFIG_NUMBER, NULL},
    {"job.", "gc", CONFIG_BOOL, NULL},
    {"job.", "gc.interval-ms", CONFIG_NUMBER, NULL},
    {"job.", "work-database", CONFIG_TEXT, NULL},
    {"job.", "step-files", CONFIG_NUMBER, NULL},
    {"job.", "step-size", CONFIG_SIZE, NULL},
    {"job.", "skip-deletes", CONFIG_BOOL, NULL},
    {"job.", "schema-changes", CONFIG_CHOICE, "apply|report"},
    {"job.", "source", CONFIG_TEXT, NULL},
    {"job.", "cursor", CONFIG_TEXT, NULL},
    {"job.", "lag-ms", CONFIG_NUMBER, NULL},
    {"job.", "late-rows", CONFIG_CHOICE, "stop|skip"},
    {"job.", "step-rows", CONFIG_NUMBER, NULL},
    {"job.", "start-after", CONFIG_TEXT, NULL},
    {"job.", "writer", CONFIG_TEXT, NULL},
    {"job.", "resume-from", CONFIG_TEXT, NULL},
    {"job.", "order-by", CONFIG_TEXT, NULL},
    {"job.", "partition-by", CONFIG_TEXT, NULL},
    {"job.", "columns", CONFIG_TEXT, NULL},
    {"job.", "filter", CONFIG_TEXT, NULL},
    {"job.", "purge-ms", CONFIG_NUMBER, NULL},
    {0},
};
