/* Which ClickHouse type stands for each Iceberg type. Every kind of read gives these types, so this
 * also writes the SQL that converts a column from the type that a file or a reader has. */
#ifndef ICEFENCE_CLICKHOUSE_TYPES_H
#define ICEFENCE_CLICKHOUSE_TYPES_H

#include "iceberg/schema.h"

/* Refuses, with ERR_UNSUPPORTED, columns that ClickHouse has no type for. Call it first. */
status clickhouse_check_types(const data_type *columns, error *err);

/* A primitive is Nullable if it or a struct around it is optional; a container never is. */
void clickhouse_type(buf *out, const schema_field *field);

/* The same, as a string literal. */
void clickhouse_type_literal(buf *out, const schema_field *field);

/* The type that ClickHouse's Iceberg reader gives. Where that differs from clickhouse_type, it
 * cannot show every value rightly. */
void clickhouse_reader_type(buf *out, const schema_field *field);
bool clickhouse_reader_type_differs(const schema_field *field);

/* "`name` Type, ..." for the fields of a struct. */
void clickhouse_columns(buf *out, const data_type *columns);

/* "`name`, ..." for the same. */
void clickhouse_names(buf *out, const data_type *columns);

/* Those of `all` that a list with commas names, each plain or in backticks. `names` may be NULL. An
 * unknown name is ERR_INVALID. */
status clickhouse_choose_columns(arena *scope, const data_type *all, const char *names,
                                 data_type *out, error *err);

/* A SELECT with these columns and no rows. */
void clickhouse_empty_select(buf *out, const data_type *columns);

/* An expression of `to`'s type for `expression`, which has `from`'s: the same field in another
 * schema of the table. Nested fields are matched by id. `from` is NULL if that schema lacks it. */
void clickhouse_convert(buf *out, const char *expression, const schema_field *from,
                        const schema_field *to);

#endif
