/* Which Iceberg type holds each ClickHouse type; types.h goes the other way. It reads types and
 * column lists as ClickHouse spells them, and also takes Iceberg's names of primitive types.
 *
 * A field is required unless it is Nullable, and its id is ABSENT. A type that no Iceberg type
 * holds in full is ERR_UNSUPPORTED. */
#ifndef ICEFENCE_CLICKHOUSE_COLUMN_LIST_H
#define ICEFENCE_CLICKHOUSE_COLUMN_LIST_H

#include "clickhouse/server.h"
#include "iceberg/filter_tokens.h"

/* Sets all of `out` but its name, from a type such as Array(Nullable(UInt32)). */
status clickhouse_field_parse(arena *scope, const char *text, schema_field *out, error *err);

/* The same for what follows a name in a column list: TYPE [NULL | NOT NULL] [COMMENT 'text'].
 * `*not_null` says whether NOT NULL was written. */
status clickhouse_column_read(token_reader *in, schema_field *out, bool *not_null);

/* Makes the fields of every optional struct optional, since ClickHouse would read a required one
 * as 0 where the struct is NULL. The functions here do so themselves. */
void clickhouse_loosen_structs(schema_field *field);

/* A whole list, as a struct. */
status clickhouse_columns_parse(arena *scope, const char *text, data_type *out, error *err);

/* Asks the server for the stored columns of `subject`, which is SQL: a quoted table, or a SELECT in
 * brackets. Those of `overrides`, which may be NULL, replace the columns of the same names. */
status clickhouse_describe(arena *scope, const clickhouse_server *server, const char *subject,
                           const data_type *overrides, data_type *out, error *err);

#endif
