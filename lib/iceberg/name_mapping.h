/* Iceberg's name mapping, which gives field ids to the columns of files that have none. It is kept
 * as its JSON tree, so that aliases and entries of dropped columns survive an edit. */
#ifndef ICEFENCE_ICEBERG_NAME_MAPPING_H
#define ICEFENCE_ICEBERG_NAME_MAPPING_H

#include "iceberg/schema.h"

/* `text` may be NULL, for an empty mapping. ERR_MALFORMED if it has the wrong shape. */
status name_mapping_parse(arena *scope, const char *text, json **mapping, error *err);

/* Gives each field of `parent`, at every depth, an entry that holds its current name, and sets
 * `*changed` if that added anything. A name that stands for another id is left with it, because
 * files already in the table depend on it. */
status name_mapping_extend(arena *scope, json *mapping, const data_type *parent, bool *changed,
                           error *err);

/* The entry for `name` in one level of a mapping, or NULL. */
json *name_mapping_find(const json *level, const char *name);

/* ABSENT, as -1, for a NULL entry or one without an id. */
int64_t name_mapping_id(const json *entry);

/* The level below an entry, or NULL. */
json *name_mapping_children(const json *entry);

#endif
