/* Turns a table reference into a verified state of the table. Every reader and writer gets its
 * table here, so none can skip a check. */
#ifndef ICEFENCE_TABLE_RESOLVE_H
#define ICEFENCE_TABLE_RESOLVE_H

#include "rest/table_reply.h"
#include "table/client.h"

typedef enum {
    VERIFIED_CATALOG, /* the reply is consistent and not older than the mark */
    VERIFIED_EXISTS,  /* also, the metadata file (too large to read) and the manifest list exist */
    VERIFIED_STORAGE, /* also, the stored metadata file agrees with the reply */
} verification;

/* "catalog", "exists" or "storage". */
const char *verification_name(verification level);

/* All zeroes is the default. */
typedef struct {
    bool all_snapshots;     /* otherwise the metadata may hold only the snapshots that refs name */
    bool for_sql;           /* only the tables in sql.tables may be named */
    bool allow_missing_ref; /* an unknown ref gives no snapshot instead of an error */
    bool wants_files;       /* the caller reads the manifests next, so the list is fetched early */
    int64_t began_us;       /* on the monotonic clock, if the timeout started before this call */
} resolve_options;

typedef struct {
    table_ref ref;
    const char *name; /* the reference's canonical text, for messages */
    catalog *catalog;
    const table_reply *reply;
    const table_metadata *metadata;
    location metadata_file;
    const char *ref_name;          /* "main" unless another was written; "" for a snapshot id */
    const snapshot_ref *named_ref; /* NULL for a snapshot id, an empty table or a missing ref */
    const snapshot *snapshot;      /* NULL for an empty table or a missing ref */
    const schema *schema; /* the current one for a branch; the snapshot's for a tag or an id */
    storage store;        /* carries this lookup's deadline; set another for longer work */
    cache *list_cache;    /* where a check of storage leaves the manifest list, or NULL */
    verification verified;
    bool stored_head_differs; /* the stored file's head is, or may be, another snapshot */
} resolved_table;

/* Asks the catalog, and applies R1 to R4 and R7. The result lasts as long as `scope`. Errors start
 * with the table's name; only a table that the catalog does not have is ERR_NOT_FOUND, apart from
 * an unknown ref or snapshot. */
status resolve_table(arena *scope, client *from, const table_ref *ref,
                     const resolve_options *options, resolved_table *out, error *err);

/* The same, for a reference that is still text. */
status resolve_text(arena *scope, client *from, slice text, const resolve_options *options,
                    resolved_table *out, error *err);

#endif
