/* Finds out whether ClickHouse's Iceberg reader would get a snapshot right, by bringing
 * clickhouse/faults.h the snapshot's manifests and, where those leave a doubt, its footers. */
#ifndef ICEFENCE_PLAN_EXAMINE_H
#define ICEFENCE_PLAN_EXAMINE_H

#include "clickhouse/faults.h"
#include "table/resolve.h"

/* For `table->snapshot`, read in `table->schema`. The findings are cached, last as long as `scope`
 * and need no more footers. Storage is read within `table->store.due`. */
status examine_snapshot(arena *scope, client *from, const resolved_table *table,
                        const reader_findings **out, error *err);

/* The metadata with every snapshot, which a reply may have left out. It is `table`'s own if the
 * table has been replaced meanwhile. */
status whole_history_of(arena *scope, client *from, const resolved_table *table,
                        const table_metadata **out, error *err);

#endif
