/* The file formats of other Iceberg clients, read into flat keys. Errors give the line number, and
 * never quote the line. */
#ifndef ICEFENCE_CLI_SETUP_FORMATS_H
#define ICEFENCE_CLI_SETUP_FORMATS_H

#include "base/pairs.h"

enum {
    IMPORT_MOST_DEPTH = 16,
    IMPORT_MOST_KEYS = 4096
};

/* Nested keys are joined by dots, aliases and << merges are followed, and lists are left out. */
status read_yaml(arena *scope, slice text, pairs *out, error *err);

/* Java's format, which spark-defaults.conf and Trino's catalog files have. */
status read_properties(arena *scope, slice text, pairs *out, error *err);

#endif
