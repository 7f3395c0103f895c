/* Lists the tables of a catalog, or of a namespace, at every depth. */
#ifndef ICEFENCE_REST_WALK_H
#define ICEFENCE_REST_WALK_H

#include "rest/catalog.h"

typedef struct {
    table_id root;      /* a namespace; without levels, the whole catalog */
    int64_t timeout_ms; /* of each listing */
    deadline limit;     /* of them all, if set */
} catalog_walk;

/* Each table comes once. A root that does not exist is ERR_NOT_FOUND. */
status catalog_walk_tables(arena *scope, catalog *from, const catalog_walk *walk,
                           table_id_list *out, error *err);

#endif
