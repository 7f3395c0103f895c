/* `icefence rollback`: moves a branch back to one of its ancestors, through manage/refs.h. */
#include "report.h"

static status run(invocation *call, error *err) {
    ref_request request = {.action = REF_ROLL_BACK,
                           .to = pairs_get(&call->options, "to"),
                           .dry_run = pairs_bool(&call->options, "dry-run", false)};
    if (!request.to)
        return USAGE_ERROR(call, err,
                           "rollback needs --to; 'icefence history' lists the snapshots");
    table_ref table;
    ref_move move;
    change_report report = change_report_make(call->scope);
    TRY(option_if_head(call, &request.if_head, err));
    TRY(table_ref_parse(call->scope, slice_of(call->operands.items[0]), &table, err));
    TRY(manage_ref(call->scope, call->client, &table, &request, &move, &report, err));
    json *out = json_new(call->scope, JSON_OBJECT);
    return print_change(call, &report, report_move(call->scope, &move, out) ? out : NULL, err);
}

const command cmd_rollback = {
    .name = "rollback",
    .operands = "TABLE[@BRANCH]",
    .fewest_operands = 1,
    .most_operands = 1,
    .summary = "Move main, or another branch, back to an earlier snapshot",
    .details = "The columns and properties stay as they are. So do writers' records: a batch\n"
               "that was rolled back needs a new id to land again.",
    .options =
        (const command_option[]){
            {"to", "POINT", "a snapshot id, a tag, or a time such as 2026-03-01T12:00:00Z"},
            {"if-head", "ID", "only if the branch is at this snapshot"},
            {"dry-run", NULL, "say what would change, and change nothing"},
            {0},
        },
    .run = run,
};
