/* What a SQL function provides. To add one, define `const sql_function fn_NAME[]`, ended by `{0}`,
 * in udf/fn_NAME.c, name it in FUNCTION_LISTS (functions.c), and declare it to ClickHouse in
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

static const size_t largest_answer = 256 * MIB;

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
    /* Optional: appends a failure as the row's result, so that the query goes on. */
    void (*write_failure)(buf *result, const error *failure);
    bool in_order;  /* rows are evaluated one after another */
    bool is_shared; /* it changes nothing, and gains from the gateway's caches (shared_call.h) */
} sql_function;

/* These return NULL if there is none. */
const sql_function *sql_function_at(size_t position);
const sql_function *sql_function_named(const char *name);

#endif
