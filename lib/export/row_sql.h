/* The SQL about rows on their way into data files: their columns, their partition and their order.
 * Inside these queries the columns have numbered names, so no name of the user's is special. */
#ifndef ICEFENCE_EXPORT_ROW_SQL_H
#define ICEFENCE_EXPORT_ROW_SQL_H

#include "iceberg/metadata.h"
#include "iceberg/value.h"

/* The rows of `select` under the numbered names, as exactly the types that the files store. */
void row_sql_numbered(buf *out, const data_type *columns, const char *select);

/* The list that gives the numbered columns their names back. */
void row_sql_named(buf *out, const data_type *columns);

/* A primitive that lies in no list or map. */
typedef struct {
    const schema_field *field; /* NULL if the rows lack it, so that it is NULL in all of them */
    bool optional;             /* it, or a struct around it */
    const char *sql;
} row_value;

status row_sql_find(arena *scope, const data_type *columns, int32_t id, row_value *out, error *err);

/* The value under a transform, as an integer or a string that sorts as Iceberg's value does. A real
 * number becomes its bits, which do not sort. NULL when memory runs out. */
const char *row_sql_transform(arena *scope, const row_value *value, const transform *function);

/* Such an integer or string as text that any client can carry, and back. `kind` is the value's. */
const char *row_sql_to_text(arena *scope, type_kind kind, const char *sql);
void row_sql_literal(buf *out, type_kind kind, const char *text);
status row_value_parse(arena *scope, type_kind kind, const char *text, scalar *out, error *err);

/* " ORDER BY ..." for the table's sort order, and its id; "" and 0 if it has none that applies. */
status row_sql_order(arena *scope, const table_metadata *table, const data_type *columns,
                     const char **sql, int32_t *order_id, error *err);

#endif
