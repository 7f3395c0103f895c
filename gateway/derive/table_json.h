/* The derived metadata file: one schema and one snapshot, whatever the table's history. */
#ifndef ICEFENCE_GATEWAY_DERIVE_TABLE_JSON_H
#define ICEFENCE_GATEWAY_DERIVE_TABLE_JSON_H

#include "gateway/derive/shown_table.h"

/* Every derived manifest entry claims to come from this snapshot, which has the shown schema. The
 * reader looks a file's schema up that way, and a constant keeps manifests alike between pins. */
enum {
    STAND_IN_SNAPSHOT_ID = 1
};

typedef struct {
    const snapshot *source;
    const char *list_path;
    int64_t records; /* ABSENT if deletes make the number inexact */
    int64_t bytes;
} shown_snapshot;

/* The metadata file's key in the pin's bucket. NULL if memory runs out. */
const char *table_json_key(arena *scope, const pin *of, const shown_table *table);

/* `current` is NULL for a table without a snapshot. */
status table_json_write(arena *scope, const pin *of, const shown_table *table,
                        const shown_snapshot *current, buf *out, error *err);

/* The REST reply that sends ClickHouse to that file. It reads no manifest, since ClickHouse also
 * loads tables just to list their columns. */
status table_json_load_result(arena *scope, const pin *of, const shown_table *table, buf *out,
                              error *err);

#endif
