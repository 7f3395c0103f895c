/* `icefence attach`: resolves a table, plans a scan of it (plan/scan.h) and prints the SELECT.
 * It sends nothing to ClickHouse. */
#include "command.h"
#include "plan/scan.h"
#include "table/head.h"

static bool explain(arena *scope, const scan_plan *plan, json *out) {
    return json_set(out, "plan", json_new_text(scope, scan_plan_name(plan))) &&
           json_set(out, "reason", json_new_text(scope, plan->reason)) &&
           json_set(out, "files", number_or_null(scope, plan->files)) &&
           json_set(out, "manifests_read", number_or_null(scope, plan->manifests_read)) &&
           json_set(out, "manifests_total", number_or_null(scope, plan->manifests_total));
}

static status run(invocation *call, error *err) {
    arena *scope = call->scope;
    const char *choice = pairs_get(&call->options, "plan");
    scan_request request = {slice_of(pairs_text(&call->options, "filter", "")),
                            plan_choice_of(choice)};
    if (choice && request.plan == PLAN_CONFIGURED)
        return USAGE_ERROR(call, err, "--plan takes auto, pinned, files or gateway, not '%s'",
                           choice);
    int64_t expected_head = 0;
    resolved_table table;
    scan_plan plan;
    TRY(option_number(call, "if-head", INT64_MIN, &expected_head, err));
    TRY(resolve_text(scope, call->client, slice_of(call->operands.items[0]), &(resolve_options){0},
                     &table, err));
    if (pairs_get(&call->options, "if-head"))
        TRY(require_head(&table, expected_head, err));
    TRY(scan_select(scope, call->client, &table, &request, &plan, err));
    bool explained = pairs_get(&call->options, "explain");
    if (!call->json && !explained)
        return print_line(plan.sql, err);
    json *out = json_new(scope, JSON_OBJECT);
    TRY_ALLOC((!explained || explain(scope, &plan, out)) &&
                  json_set(out, "metadata_location",
                           json_new_text(scope, table.reply->metadata_location)) &&
                  json_set(out, "snapshot_id",
                           number_or_null(scope, table.snapshot ? table.snapshot->id : ABSENT)) &&
                  json_set(out, "sql", json_new_text(scope, plan.sql)),
              err);
    return print_object(call, out, err);
}

const command cmd_attach = {
    .name = "attach",
    .operands = "TABLE",
    .fewest_operands = 1,
    .most_operands = 1,
    .summary = "Print a ClickHouse SELECT that reads a table's verified head",
    .details = "TABLE is [catalog:]namespace.table[@branch | @tag | @snapshot-id].",
    .options =
        (const command_option[]){
            {"if-head", "ID", "fail unless this snapshot is the head"},
            {"filter", "TEXT", "read only the rows that match, as iceberg_scan does"},
            {"plan", "PLAN", "auto, pinned, files or gateway, in place of the configured one"},
            {"explain", NULL, "also say which plan was chosen, and why"},
            {0}},
    .run = run,
};
