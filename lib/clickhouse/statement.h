/* Builds SQL statements from templates, so that no name or value reaches SQL unquoted by
 * mistake. */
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

/* Each placeholder in `pattern` takes one argument. A NULL one counts as a failed allocation.
 *
 *   $q  a text, written as a literal    $t  a pointer to a sql_table
 *   $n  a text, written as a name       $i  an int64_t
 *   $s  a text that is SQL already */
void sql_append(buf *out, const char *pattern, ...);

/* The same, as a new text. NULL when memory runs out. */
const char *sql_format(arena *scope, const char *pattern, ...);

#endif
