/* A table's columns as ClickHouse is shown them. There is one schema, with no history, because each
 * file's footer is made to agree with it (footer.h). It differs from the table's own where
 * ClickHouse's reader would otherwise give wrong values. */
#ifndef ICEFENCE_GATEWAY_DERIVE_SHOWN_TABLE_H
#define ICEFENCE_GATEWAY_DERIVE_SHOWN_TABLE_H

#include "iceberg/name_mapping.h"
#include "table/gateway_pin.h"

/* Raise it whenever the same table would be derived into other bytes. ClickHouse keeps derived
 * files by name, also across an upgrade of ours, and this goes into their names. */
enum {
    DERIVATION_VERSION = 1
};

typedef struct {
    int32_t format_version; /* 2 or 3 */
    schema columns;
    const name_mapping *mapping; /* the name mapping, or NULL */
    bool has_stale_statistics;   /* see clickhouse/faults.h */
    fingerprint identity;        /* of the catalog and the table */
    fingerprint rendition;       /* of all the above */
    const char *location;        /* see object_key.h; only a view sets it */
} shown_table;

/* The result does not borrow from `table`. */
status shown_table_make(arena *scope, const pin *of, const table_metadata *table, shown_table *out,
                        error *err);

#endif
