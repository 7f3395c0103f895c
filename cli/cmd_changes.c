/* `icefence changes`: prints the SELECT of the rows that were appended after a snapshot. The
 * planning is in plan/changes.h. */
#include "command.h"
#include "plan/changes.h"

static status read_request(invocation *call, changes_request *request, error *err) {
    const pairs *options = &call->options;
    if (!pairs_get(options, "after"))
        return USAGE_ERROR(call, err, "--after is needed: a snapshot id, or 0 for the whole table");
    *request = (changes_request){.skip_deletes = pairs_get(options, "skip-deletes"),
                                 .with_deletes = pairs_get(options, "with-deletes"),
                                 .net = pairs_get(options, "net"),
                                 .marker = pairs_get(options, "marker"),
                                 .row_ids = pairs_get(options, "row-ids"),
                                 .in_parts = pairs_get(options, "files-done")};
    TRY(option_number(call, "after", INT64_MIN, &request->after, err));
    TRY(option_number(call, "until", INT64_MIN, &request->until, err));
    TRY(option_number(call, "max-files", 0, &request->most_files, err));
    TRY(option_number(call, "max-bytes", 0, &request->most_bytes, err));
    TRY(option_number(call, "files-done", 0, &request->files_done, err));
    if (request->in_parts && (request->after != 0 || (request->files_done > 0 && !request->until)))
        return USAGE_ERROR(call, err, "--files-done needs --after 0, and above 0 also --until");
    return OK;
}

static json *step_to_json(arena *scope, const changes_step *step) {
    json *out = json_new(scope, JSON_OBJECT);
    bool built = json_set(out, "snapshot_id", json_new_int(scope, step->snapshot_id)) &&
                 json_set(out, "sequence_number", json_new_int(scope, step->sequence_number)) &&
                 json_set(out, "more", json_new_bool(scope, step->more)) &&
                 json_set(out, "snapshots_left", json_new_int(scope, step->snapshots_left)) &&
                 json_set(out, "load_pending", json_new_bool(scope, step->load_pending)) &&
                 json_set(out, "files_done", json_new_int(scope, step->files_done)) &&
                 json_set(out, "files", json_new_int(scope, step->file_count)) &&
                 json_set(out, "rows",
                          step->row_count == ABSENT ? json_new(scope, JSON_NULL)
                                                    : json_new_int(scope, step->row_count)) &&
                 json_set(out, "sql", json_new_text(scope, step->sql));
    return built ? out : NULL;
}

static status run(invocation *call, error *err) {
    changes_request request;
    resolved_table table;
    changes_step step;
    TRY(read_request(call, &request, err));
    TRY(changes_resolve(call->scope, call->client, slice_of(call->operands.items[0]),
                        &(resolve_options){0}, &request, &table, err));
    TRY(changes_plan(call->scope, call->client, &table, &request, &step, err));
    return call->json ? print_json(step_to_json(call->scope, &step), err)
                      : print_line(step.sql, err);
}

const command cmd_changes = {
    .name = "changes",
    .operands = "TABLE",
    .fewest_operands = 1,
    .most_operands = 1,
    .summary = "Print a ClickHouse SELECT of the rows appended after a snapshot",
    .details = "A long backlog comes in steps of whole snapshots. With --json, snapshot_id is\n"
               "the next cursor, and more says whether another step is waiting.",
    .options =
        (const command_option[]){
            {"after", "ID", "the cursor: the last snapshot read, or 0 for the whole table"},
            {"until", "ID", "stop at this snapshot instead of the head"},
            {"with-deletes", NULL, "also give the rows that went, and add _iceberg_sign"},
            {"net", NULL, "with that, leave out rows that went and came again"},
            {"skip-deletes", NULL, "pass over overwrites and deletes"},
            {"marker", NULL, "add a row that carries the next cursor"},
            {"row-ids", NULL, "add the columns _iceberg_file and _iceberg_row"},
            {"max-files", "N", "end the step before it passes N files"},
            {"max-bytes", "N", "end the step before its files pass N bytes"},
            {"files-done", "N", "load the whole table in parts, going on after N files"},
            {0}},
    .run = run,
};
