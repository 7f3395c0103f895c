/* iceberg_scan: returns the SELECT of a table's rows that match a filter. plan/scan.h plans it. */
#include "function.h"
#include "plan/scan.h"

static status scan(const sql_call *call, buf *result, error *err) {
    resolved_table table;
    scan_plan plan;
    TRY(resolve_text(call->scope, call->client, call->arguments[0].text, &call->lookup, &table,
                     err));
    TRY(require_gateway(call->client, &table, err));
    TRY(scan_select(call->scope, call->client, &table,
                    &(scan_request){.filter = call->arguments[1].text}, &plan, err));
    row_string(result, plan.sql);
    return OK;
}

const sql_function fn_scan[] = {
    {.name = "iceberg_scan", .parameters = "ss", .evaluate = scan, .is_shared = true},
    {0},
};
