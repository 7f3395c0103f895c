/* Statements from templates, so that no name or value reaches SQL unquoted by mistake. */
#ifndef ICEFENCE_CLICKHOUSE_STATEMENT_H
#define ICEFENCE_CLICKHOUSE_STATEMENT_H

#include "base/buf.h"

/* A table or view in ClickHouse. */
typedef struct {
    const char *database;
    const char *name;
} sql_table;

/* Reads database.name, where backticks quote a part. */
status sql_table_parse(arena *scope, const char *text, sql_table *out, error *err);

/* In `pattern`, $q takes a text and writes a literal, $n a text as a name, $t a `const sql_table
 * *`, $i an int64_t, and $s a text that is SQL already. A NULL argument counts as a failed
 * allocation. */
void sql_append(buf *out, const char *pattern, ...);

/* The same, as a new text. NULL when memory runs out. */
const char *sql_format(arena *scope, const char *pattern, ...);

#endif
