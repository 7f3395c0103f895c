/* Checks one configuration value against its declared type, and normalises it. */
#ifndef ICEFENCE_CONFIG_VALUE_H
#define ICEFENCE_CONFIG_VALUE_H

#include "config/config.h"

typedef enum {
    VALUE_INLINE,
    VALUE_FROM_FILE,
    VALUE_FROM_ENVIRONMENT,
} value_source;

/* A relative `path` is taken from the config file's folder. NULL when memory runs out. */
const char *config_anchor(arena *scope, const char *path, const char *config_path);

/* `text` is not empty; `config_path` anchors relative paths. */
status config_value(arena *scope, const config_key *key, value_source source, const char *text,
                    const char *config_path, const char **value, error *err);

#endif
