/* Creates an empty table from a definition that a user gives. */
#ifndef ICEFENCE_MANAGE_CREATE_H
#define ICEFENCE_MANAGE_CREATE_H

#include "iceberg/definition.h"
#include "table/client.h"

typedef struct {
    data_type columns;        /* a struct; its fields' ids are ABSENT, and are filled in */
    const char *partition_by; /* as in layout_text.h, or NULL */
    const char *sort_by;      /* likewise */
    pairs properties;
    int32_t format_version; /* 0 for 2 */
    const char *location;   /* or NULL, to let the catalog choose */
    bool dry_run;
} create_request;

typedef struct {
    bool created; /* or would be; false if the same table was there already */
    table_definition definition;
    const char *location; /* NULL if a dry run cannot know it */
} create_result;

/* Everything is checked before the catalog is asked to change anything. A table that exists with
 * this definition is a success, so that the call can be repeated; with another it is ERR_EXISTS. */
status manage_create(arena *scope, client *from, const table_ref *table,
                     const create_request *request, create_result *out, error *err);

#endif
