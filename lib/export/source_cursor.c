/* A value is compared as a constant of the column's own type, so ClickHouse can use its indexes.
 * Times pass through UTC, in which no hour comes twice. */
#include "export/source_cursor.h"

#include <ctype.h>

static status ask(arena *scope, const source_cursor *self, const char *sql, size_t cells,
                  clickhouse_result *out, error *err) {
    clickhouse_query query = {.sql = sql, .timeout_ms = self->timeout_ms, .repeatable = true};
    TRY_ALLOC(pairs_add(scope, &query.settings, "date_time_output_format", "simple"), err);
    TRY(clickhouse_run(scope, self->server, &query, out, err));
    bool whole = out->row_count == 1 && out->column_count == cells;
    for (size_t i = 0; whole && i < cells; i++)
        whole = out->cells.items[i] != NULL;
    return whole ? OK : FAIL(err, ERR_MALFORMED, "ClickHouse did not answer about the cursor");
}

static status read_count(const char *cell, int64_t *count, error *err) {
    if (!slice_to_int64(slice_of(cell), count) || *count < 0)
        return FAIL(err, ERR_MALFORMED, "ClickHouse gave '%.50s' for a count of rows", cell);
    return OK;
}

status cursor_open(arena *scope, source_cursor *self, error *err) {
    static const char precise[] = "DateTime64(";
    clickhouse_result reply;
    TRY(ask(
        scope, self,
        sql_format(scope, "SELECT toTypeName(max($n)) FROM $t WHERE 0", self->column, self->table),
        1, &reply, err));
    const char *type = self->type = reply.cells.items[0];
    const char *signless = type + (*type == 'U');
    self->is_time = text_starts_with(type, "Date");
    if (text_starts_with(type, precise))
        TRY_ALLOC(self->type =
                      text_format(scope, "%s%.1s, 'UTC')", precise, type + strlen(precise)),
                  err);
    else if (text_starts_with(type, "DateTime"))
        self->type = "DateTime('UTC')";
    else if (!self->is_time &&
             !(text_starts_with(signless, "Int") && isdigit((unsigned char)signless[3])))
        return FAIL(err, ERR_CONFIG,
                    "the cursor '%s' is %.100s; it must be a time, a date or an integer, and not "
                    "Nullable",
                    self->column, type);
    return OK;
}

const char *cursor_between(arena *scope, const source_cursor *self, const char *after,
                           const char *upto) {
    const char *const bound = "$n $s CAST($q, $q)";
    return sql_format(scope, "$s AND $s",
                      after ? sql_format(scope, bound, self->column, ">", after, self->type) : "1",
                      upto ? sql_format(scope, bound, self->column, "<=", upto, self->type) : "1");
}

/* The cast rounds down, so a second or a day is taken only once all of it is old enough. */
const char *cursor_older_than(arena *scope, const source_cursor *self, int64_t age_ms) {
    return sql_format(scope, "$n < CAST(now64(6) - toIntervalMillisecond($i), $q)", self->column,
                      age_ms, self->type);
}

status cursor_last_of(arena *scope, const source_cursor *self, const char *condition,
                      int64_t most_rows, cursor_range *out, error *err) {
    const char *first =
        most_rows ? sql_format(scope, " ORDER BY $n LIMIT $i", self->column, most_rows) : "";
    const char *sql = sql_format(
        scope, "SELECT count(), toString(CAST(max($n), $q)) FROM (SELECT $n FROM $t WHERE $s$s)",
        self->column, self->type, self->column, self->table, condition, first);
    clickhouse_result reply;
    TRY(ask(scope, self, sql, 2, &reply, err));
    TRY(read_count(reply.cells.items[0], &out->rows, err));
    out->upto = out->rows ? reply.cells.items[1] : NULL;
    return OK;
}

status cursor_recount(const source_cursor *self, const export_position *position, int64_t *rows,
                      error *err) {
    SCRATCH(scope);
    buf out = buf_make(&scope, MIB);
    const char *after = position->after, *sql = NULL;
    for (size_t i = 0; i < position->range_count; after = position->ranges[i++].upto)
        sql_append(&out, "$scountIf($s)", i ? ", " : "SELECT ",
                   cursor_between(&scope, self, after, position->ranges[i].upto));
    sql_append(&out, " FROM $t WHERE $s", self->table,
               cursor_between(&scope, self, position->after, after));
    TRY(buf_finish(&out, "the query", &sql, err));
    clickhouse_result reply;
    TRY(ask(&scope, self, sql, position->range_count, &reply, err));
    for (size_t i = 0; i < position->range_count; i++)
        TRY(read_count(reply.cells.items[i], &rows[i], err));
    return OK;
}
