/* The cost rule: whether a file list beats the pinned reader for a query that is not known yet. */
#ifndef ICEFENCE_PLAN_SCAN_COST_H
#define ICEFENCE_PLAN_SCAN_COST_H

#include "table/manifest_io.h"
#include "table/resolve.h"

typedef struct {
    bool files_win;
    const char *reason;
} scan_cost;

/* `table` has a snapshot. This reads no manifest. */
status scan_cost_of(arena *scope, const manifest_source *source, const resolved_table *table,
                    scan_cost *out, error *err);

#endif
