/* `icefence publish`: brings a branch's commits to main, through manage/publish.h. */
#include "manage/publish.h"
#include "report.h"

static status run(invocation *call, error *err) {
    static const char *const methods[] = {[PUBLISH_NOTHING] = "already_published",
                                          [PUBLISH_FAST_FORWARD] = "fast_forward",
                                          [PUBLISH_REPLAY] = "replay"};
    arena *scope = call->scope;
    publish_request request = {.dry_run = pairs_bool(&call->options, "dry-run", false)};
    table_ref table;
    publish_result result;
    change_report report = change_report_make(scope);
    TRY(option_if_head(call, &request.if_head, err));
    TRY(table_ref_parse(scope, slice_of(call->operands.items[0]), &table, err));
    TRY(manage_publish(scope, call->client, &table, &request, &result, &report, err));
    json *out = json_new(scope, JSON_OBJECT);
    bool built = json_set(out, "status", json_new_text(scope, methods[result.method])) &&
                 report_move(scope, &result.main, out);
    return print_change(call, &report, built ? out : NULL, err);
}

const command cmd_publish = {
    .name = "publish",
    .operands = "TABLE@BRANCH",
    .fewest_operands = 1,
    .most_operands = 1,
    .summary = "Bring a branch's commits to main, exactly once",
    .details = "Main moves to the branch's head. If main has moved since the branch left it, the\n"
               "branch's appends are added to it in one commit, and other changes are refused.",
    .options =
        (const command_option[]){
            {"if-head", "ID", "only if the branch is at this snapshot, the audited one"},
            {"dry-run", NULL, "say what would change, and change nothing"},
            {0},
        },
    .run = run,
};
