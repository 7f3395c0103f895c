/* The SELECT that reads a resolved table: a list of its data files where that is correct and
 * cheaper, and otherwise ClickHouse's pinned reader. Under `plan = gateway` it is that reader over
 * the gateway. All give the same columns and rows. */
#ifndef ICEFENCE_PLAN_SCAN_H
#define ICEFENCE_PLAN_SCAN_H

#include "table/resolve.h"

typedef enum {
    PLAN_CONFIGURED, /* as the key `plan` says */
    PLAN_AUTO,
    PLAN_PINNED,
    PLAN_FILES, /* whatever it costs, but still only where it is correct */
    PLAN_GATEWAY,
} plan_choice;

/* "auto", "pinned", "files" or "gateway", in any case; anything else gives PLAN_CONFIGURED. */
plan_choice plan_choice_of(const char *name);

/* What the key `plan` says for that catalog. */
plan_choice configured_plan(const client *from, const catalog *in);

/* Under `plan = gateway`, fails if this host's gateway is down. SQL functions call it, since
 * ClickHouse would keep retrying a closed port. */
status require_gateway(const client *from, const resolved_table *table, error *err);

typedef struct {
    slice filter; /* see iceberg/filter.h; blank for every row */
    plan_choice plan;
} scan_request;

typedef struct {
    const char *sql;
    bool uses_files;
    bool uses_gateway;
    const char *reason; /* for that choice, in one line */
    /* These are ABSENT if the choice was made without the manifests. */
    int64_t files; /* that the filter leaves */
    int64_t manifests_read;
    int64_t manifests_total;
} scan_plan;

/* "gateway", "files" or "pinned". */
const char *scan_plan_name(const scan_plan *plan);

/* Errors start with the table's name. */
status scan_select(arena *scope, client *from, const resolved_table *table,
                   const scan_request *request, scan_plan *out, error *err);

/* The same for the whole table, as configured. */
status attach_select(arena *scope, client *from, const resolved_table *table, const char **sql,
                     error *err);

/* What follows the name in the CREATE of a ClickHouse table or view that reads this very state.
 * `*is_view` comes in as whether a view is demanded, and leaves as whether this is one: an engine
 * table has no SQL to repair the reader's faults with. */
status attach_definition(client *from, const resolved_table *table, buf *out, bool *is_view,
                         error *err);

#endif
