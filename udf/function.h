/* What a SQL function provides. To add one, define `const sql_function fn_NAME[]`, ended by `{0}`,
 * in udf/fn_NAME.c, name it in FUNCTION_LISTS (main.c), and declare it to ClickHouse in
 * xml_config/.
 *
 * Equal rows of a block are evaluated once, and different rows on several threads. */
#ifndef ICEFENCE_UDF_FUNCTION_H
#define ICEFENCE_UDF_FUNCTION_H

#include "rowbinary.h"
#include "table/resolve.h"

enum {
    MOST_PARAMETERS = 4
};

typedef struct {
    slice text; /* a String; NUL-terminated, and may contain NULs */
    int64_t number;
} sql_argument;

typedef struct {
    arena *scope;
    client *client;
    resolve_options lookup; /* confined to sql.tables, and within the block's deadline */
    sql_argument arguments[MOST_PARAMETERS];
} sql_call;

typedef struct {
    const char *name;
    const char *parameters; /* one letter each: s for String, i for Int64 */
    /* Appends the result as RowBinary. A failure fails the query. */
    status (*evaluate)(const sql_call *call, buf *result, error *err);
    bool in_order; /* rows are evaluated one after another */
} sql_function;

#endif
