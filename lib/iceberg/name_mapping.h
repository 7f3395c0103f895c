/* Iceberg's name mapping, which gives field ids to the columns of files that have none. It is kept
 * as its JSON tree, so that aliases and entries of dropped columns survive an edit, with an index
 * for each level, so that a wide table costs no search. */
#ifndef ICEFENCE_ICEBERG_NAME_MAPPING_H
#define ICEFENCE_ICEBERG_NAME_MAPPING_H

#include "base/map.h"
#include "iceberg/schema.h"

#define NAME_MAPPING_PROPERTY "schema.name-mapping.default"

/* One level of a mapping. Of several entries with one name or id, the first counts. */
typedef struct {
    json *source;
    map by_name;
    map by_id;
} name_mapping;

typedef struct {
    json *source;
    int64_t id;             /* or ABSENT */
    bool id_repeats;        /* a later entry of the level has it too */
    name_mapping *children; /* or NULL */
} mapped_field;

/* `text` may be NULL, for an empty mapping. ERR_MALFORMED if it has the wrong shape. */
status name_mapping_parse(arena *scope, const char *text, name_mapping **mapping, error *err);

/* Gives each field of `parent`, at every depth, an entry that holds its current name, and sets
 * `*changed` if that added anything. A name that stands for another id is left with it, because
 * files already in the table depend on it. `scope` must be that of the mapping. */
status name_mapping_extend(arena *scope, name_mapping *mapping, const data_type *parent,
                           bool *changed, error *err);

/* Gives an entry of `level` one more name. Returns false if memory runs out. */
bool name_mapping_add_name(arena *scope, name_mapping *level, mapped_field *entry,
                           const char *name);

/* These take a NULL level, and return NULL if there is no such entry. */
mapped_field *name_mapping_find(const name_mapping *level, const char *name);
mapped_field *name_mapping_find_id(const name_mapping *level, int64_t id);

/* ABSENT, as -1, for a NULL entry or one without an id. */
int64_t name_mapping_id(const mapped_field *entry);

/* The level below an entry, or NULL. */
name_mapping *name_mapping_children(const mapped_field *entry);

#endif
