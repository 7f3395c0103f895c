/* The tables of a mirror job: how they are defined, and what ClickHouse says of one. The target and
 * every copy of it come from the job's section and the table's schema alone. */
#ifndef ICEFENCE_FOLLOW_MIRROR_TABLE_H
#define ICEFENCE_FOLLOW_MIRROR_TABLE_H

#include "follow/cursor.h"
#include "follow/job.h"
#include "iceberg/filter.h"

/* The job's section, bound to the table's schema. */
typedef struct {
    const follow_job *job;
    const resolved_table *table;
    data_type columns;     /* those that are copied */
    const char *names;     /* of those and the hidden ones, as a list in SQL */
    const filter *where;   /* or NULL */
    const char *condition; /* the same in SQL, or "1" */
    const char *recipe;    /* see mirror_cursor */
} mirror_layout;

status mirror_layout_of(arena *scope, const follow_job *job, const resolved_table *table,
                        mirror_layout *out, error *err);

/* Creates an empty table for the table's snapshot, which merges no parts beyond `merge_bytes`. */
status mirror_create(const mirror_layout *layout, const sql_table *name, int64_t merge_bytes,
                     error *err);

typedef struct {
    const char *uuid; /* NULL if it does not exist */
    table_seal seal;
    int64_t parts;
    bool has_dead_rows;
} mirror_facts;

/* With the `known` seal of that table, its rows are counted only if they may have changed. */
status mirror_inspect(arena *scope, const follow_job *job, const sql_table *table,
                      const table_seal *known, mirror_facts *out, error *err);

#endif
