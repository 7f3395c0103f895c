/* The user whom ClickHouse, and so its workers, run as. Root can use any file, which proves nothing
 * of that user. */
#ifndef ICEFENCE_CLI_SETUP_SERVICE_H
#define ICEFENCE_CLI_SETUP_SERVICE_H

#include "base/deploy.h"
#include "config/config.h"

#define SERVICE_USER "clickhouse"

/* For root: the user whom an earlier setup gave this config and state folder to, or else
 * SERVICE_USER. For anyone else: themselves. Returns false, and root, if there is no such user. */
bool service_find(const char *config_path, const char *state_dir, file_rights *out);

/* Adds the files of secrets, keys and certificates that the config names and `service` cannot read.
 */
status service_unreadable(arena *scope, const config *settings, const config_key *const *declared,
                          const file_rights *service, text_list *out, error *err);

#endif
