/* Sets keys in the text of a config file, leaving the rest of it as it is. */
#ifndef ICEFENCE_CLI_SETUP_CONFIG_FILE_H
#define ICEFENCE_CLI_SETUP_CONFIG_FILE_H

#include "config/config.h"

typedef struct {
    const char *path;
    const config_key *const *declared;
    slice text; /* UTF-8; empty for a new file */
    bool changed;
    const char *lost_keys; /* those that the file had with another value, or NULL */
} config_draft;

/* The catalog that a table reference without one means: the only one, or "default". */
status draft_usual_catalog(arena *scope, const config_draft *draft, const char **name, error *err);

status draft_has_catalog(arena *scope, const config_draft *draft, bool *has, error *err);

/* Sets `values` in [kind.name], or in [kind] if `name` is NULL. The section's other keys and all
 * comments stay. An empty value removes a key. */
status draft_set(arena *scope, config_draft *draft, const char *kind, const char *name,
                 const pairs *values, error *err);

#endif
