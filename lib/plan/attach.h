/* What a SELECT of a resolved table needs to know of ClickHouse. plan/scan.h writes the SELECT. */
#ifndef ICEFENCE_PLAN_ATTACH_H
#define ICEFENCE_PLAN_ATTACH_H

#include "clickhouse/pinned.h"
#include "table/resolve.h"

/* How ClickHouse reaches the table's store; fails if the config names no endpoint to trust. */
status engine_access_of(const resolved_table *table, engine_access *out, error *err);

/* The table as the pinned reader needs it. The result borrows from `table`. */
status pinned_table_of(const resolved_table *table, pinned_table *out, error *err);

/* The same for reading through the gateway. `after` is ABSENT, or see table/gateway_pin.h. The URL
 * is made here, so it names this very state, and a job needs no gateway on its own host. */
status gateway_table_of(arena *scope, const client *from, const resolved_table *table,
                        int64_t after, pinned_table *out, error *err);

/* An empty buffer as large as a SELECT may be, leaving room for an INSERT before it. */
buf select_buffer(arena *scope, const resolved_table *table);

#endif
