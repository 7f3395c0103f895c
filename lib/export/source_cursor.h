/* The questions that an export job asks about its cursor: a column of the ClickHouse table whose
 * value grows as rows arrive. Values are text, as ClickHouse prints them; a time is in UTC. */
#ifndef ICEFENCE_EXPORT_SOURCE_CURSOR_H
#define ICEFENCE_EXPORT_SOURCE_CURSOR_H

#include "clickhouse/server.h"
#include "clickhouse/statement.h"
#include "export/position.h"

typedef struct {
    /* Set these. */
    const clickhouse_server *server;
    const sql_table *table;
    const char *column;
    int64_t timeout_ms;

    bool is_time; /* or a date; otherwise an integer */
    const char *type;
} source_cursor;

/* Learns the column's type. One that cannot be a cursor is ERR_CONFIG. */
status cursor_open(arena *scope, source_cursor *self, error *err);

/* SQL conditions on the column, or NULL when memory runs out. A bound may be NULL. */
const char *cursor_between(arena *scope, const source_cursor *self, const char *after,
                           const char *upto);
const char *cursor_older_than(arena *scope, const source_cursor *self, int64_t age_ms);

/* Of the rows that meet `condition`, takes the first `most_rows` in the cursor's order, or all if
 * that is 0. Gives their number, and their greatest cursor if there are any. */
status cursor_last_of(arena *scope, const source_cursor *self, const char *condition,
                      int64_t most_rows, cursor_range *out, error *err);

/* How many rows the table now has in each range of `position`. */
status cursor_recount(const source_cursor *self, const export_position *position, int64_t *rows,
                      error *err);

#endif
