/* Opens a client, knowing the config keys of every part of the library. */
#ifndef ICEFENCE_API_OPEN_H
#define ICEFENCE_API_OPEN_H

#include "table/client.h"

#define DEFAULT_CONFIG_PATH "/etc/icefence/icefence.ini"

/* Every declared key, as a list of tables that ends with NULL. */
extern const config_key *const all_config_keys[];

/* `path` if it is given, else $ICEFENCE_CONFIG, else /etc/icefence/icefence.ini. */
const char *config_path(const char *path);

/* Reads config_path(path). The client ends with `owner`. */
status client_open(arena *owner, const char *path, client **out, error *err);

/* The same, but takes any key and value in the sections that only jobs and commands read. A slip
 * there then fails no query. */
status client_open_for_sql(arena *owner, const char *path, client **out, error *err);

/* As client_open, from the text of a config file. */
status client_open_text(arena *owner, const char *text, client **out, error *err);

#endif
