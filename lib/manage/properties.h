/* Checks the table properties that a user sets, and keeps those that name columns right when the
 * columns change. */
#ifndef ICEFENCE_MANAGE_PROPERTIES_H
#define ICEFENCE_MANAGE_PROPERTIES_H

#include "iceberg/definition.h"

/* Refuses a key that is Iceberg's or icefence's own record, and a value that would stop a later
 * command. `value` is NULL for a removal. */
status property_check(const char *key, const char *value, error *err);

/* Reads KEY=VALUE, checks it, and sets it in `properties`. */
status property_assign(arena *scope, const char *text, pairs *properties, error *err);

/* Its value, or *** where the key suggests that someone has stored a secret there (R6). */
const char *property_shown(const pair *property);

/* Brings the name mapping and the per-column settings of `altered` up to date with its columns,
 * which were `before`. `*shadowed` is a new name that the mapping keeps for another field, or NULL.
 */
status properties_follow_columns(arena *scope, const data_type *before, table_definition *altered,
                                 const char **shadowed, error *err);

#endif
