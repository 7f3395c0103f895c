/* One REST catalog's settings from a PyIceberg, Spark or Trino file, under our key names. */
#ifndef ICEFENCE_CLI_SETUP_IMPORT_H
#define ICEFENCE_CLI_SETUP_IMPORT_H

#include "config/config.h"

typedef struct {
    pairs values;
    text_list left_out; /* that catalog's keys that mean nothing here */
} imported_catalog;

/* `text` was read from `path`. `name` picks one of several catalogs; NULL takes the file's default
 * or only one. `declared` is as for config_load. */
status import_catalog(arena *scope, const char *path, slice text, const char *name,
                      const config_key *const *declared, imported_catalog *out, error *err);

#endif
