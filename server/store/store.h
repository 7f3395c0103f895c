/* All of a catalog's state: rows of text, in folders, changed by atomic compare-and-swap. Any
 * number of threads and servers may share a store. Every operation is linearizable. */
#ifndef ICEFENCE_SERVER_STORE_H
#define ICEFENCE_SERVER_STORE_H

#include "base/text.h"

enum {
    STORE_SCHEMA_VERSION = 1
};

typedef struct {
    const char *folder;
    const char *name;
} row_key;

typedef struct {
    row_key key;
    const char *value;
} store_row;

typedef VECTOR(store_row) row_list;

/* Each has a condition. The numbers are part of the PostgreSQL schema. */
typedef enum {
    ROW_INSERT = 0,       /* there is no such row */
    ROW_REPLACE = 1,      /* the row holds `expected` */
    ROW_DELETE = 2,       /* the row holds `expected` */
    ROW_HOLD = 3,         /* changes nothing; the row exists, with `expected` unless that is NULL */
    ROW_EMPTY_FOLDER = 4, /* changes nothing; the key's folder has no rows */
} row_operation;

typedef struct {
    row_operation operation;
    row_key key;
    const char *expected;
    const char *value;
    int64_t due_ms; /* when `list_due` starts to return the row; 0 for never */
} row_change;

typedef struct catalog_store catalog_store;
struct catalog_store {
    /* `*value` is NULL if there is no such row. */
    status (*get)(catalog_store *, arena *scope, row_key key, const char **value, error *err);

    /* Appends, in byte order, the rows of a folder whose names follow `after.name` and whose values
     * start with `prefix`. */
    status (*list)(catalog_store *, arena *scope, row_key after, const char *prefix, int64_t limit,
                   row_list *rows, error *err);

    status (*list_due)(catalog_store *, arena *scope, int64_t now_ms, int64_t limit, row_list *rows,
                       error *err);

    /* Makes all the changes, which name distinct rows, or none. OK means that they are on stable
     * storage, and ERR_CONFLICT that a condition failed. After any other result they may or may not
     * have been made. */
    status (*apply)(catalog_store *, const row_change *changes, size_t count, error *err);

    /* A text that is the same for all servers on this store, also after they crash, and another on
     * any copy of it. It may also change for other reasons. NULL in a store that has no copies. */
    status (*identify)(catalog_store *, arena *scope, const char **identity, error *err);
};

/* A store ends with `owner`. These create the schema, and refuse a newer one. */
status sqlite_store_open(arena *owner, const char *path, catalog_store **out, error *err);
status postgres_store_open(arena *owner, const char *uri, catalog_store **out, error *err);

/* Appends a copy. */
status row_list_add(arena *scope, row_list *rows, const char *folder, const char *name,
                    const char *value, error *err);

#endif
