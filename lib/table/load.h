/* Loads a table from its catalog. Every load sends a request; an unchanged table is not parsed
 * again. Most callers want resolve.h, which also checks the reply. */
#ifndef ICEFENCE_TABLE_LOAD_H
#define ICEFENCE_TABLE_LOAD_H

#include "rest/table_reply.h"
#include "table/client.h"
#include "table/mark.h"

/* One reply, checked for consistency. Immutable, and shared between threads. */
typedef struct {
    table_reply reply;
    location metadata_file;
    table_state state;
    slice body;
    const char *etag; /* or NULL */
} loaded_table;

typedef struct {
    client *owner;
    catalog *from;
    const table_id *id;
    bool all_snapshots;
    bool unconditional; /* a 304 will not do, since it brings no fresh storage keys */
    deadline due;
} load_request;

/* Always asks the catalog. The result lasts as long as `scope`. */
status load_table(arena *scope, const load_request *request, const loaded_table **out, error *err);

#endif
