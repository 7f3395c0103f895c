/* iceberg_safe_attach and iceberg_attach_if_head: resolve a table, and return the SELECT that reads
 * it, for eval() to run. The second fails unless the head is the given snapshot. */
#include "function.h"
#include "plan/scan.h"
#include "table/head.h"

static status attach(const sql_call *call, const int64_t *expected_head, buf *result, error *err) {
    resolved_table table;
    const char *sql = NULL;
    TRY(resolve_text(call->scope, call->client, call->arguments[0].text, &call->lookup, &table,
                     err));
    if (expected_head)
        TRY(require_head(&table, *expected_head, err));
    TRY(require_gateway(call->client, &table, err));
    TRY(attach_select(call->scope, call->client, &table, &sql, err));
    row_string(result, sql);
    return OK;
}

static status safe_attach(const sql_call *call, buf *result, error *err) {
    return attach(call, NULL, result, err);
}

static status attach_if_head(const sql_call *call, buf *result, error *err) {
    return attach(call, &call->arguments[1].number, result, err);
}

const sql_function fn_attach[] = {
    {.name = "iceberg_safe_attach", .parameters = "s", .evaluate = safe_attach, .is_shared = true},
    {.name = "iceberg_attach_if_head",
     .parameters = "si",
     .evaluate = attach_if_head,
     .is_shared = true},
    {0},
};
