/* iceberg_changes and iceberg_changes_with: return the SELECT of the rows appended after a
 * snapshot. plan/changes.h plans it. */
#include "function.h"
#include "plan/changes.h"
#include "plan/scan.h"

static status write_step(const sql_call *call, changes_request *request, buf *result, error *err) {
    resolved_table table;
    changes_step step;
    request->after = call->arguments[1].number;
    TRY(changes_resolve(call->scope, call->client, call->arguments[0].text, &call->lookup, request,
                        &table, err));
    TRY(require_gateway(call->client, &table, err));
    TRY(changes_plan(call->scope, call->client, &table, request, &step, err));
    row_string(result, step.sql);
    return OK;
}

static status changes(const sql_call *call, buf *result, error *err) {
    return write_step(call, &(changes_request){0}, result, err);
}

static status changes_with(const sql_call *call, buf *result, error *err) {
    changes_request request = {0};
    TRY(changes_options_parse(call->arguments[2].text, &request, err));
    return write_step(call, &request, result, err);
}

const sql_function fn_changes[] = {
    {.name = "iceberg_changes", .parameters = "si", .evaluate = changes, .is_shared = true},
    {.name = "iceberg_changes_with",
     .parameters = "sis",
     .evaluate = changes_with,
     .is_shared = true},
    {0},
};
