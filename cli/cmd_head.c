/* `icefence head`: resolves a table, branch or tag as a read would, and prints its snapshot and
 * metadata file. */
#include "command.h"
#include "table/head.h"

static json *optional(arena *scope, bool present, json *value) {
    return present ? value : json_new(scope, JSON_NULL);
}

static json *head_to_json(arena *scope, const table_head *head) {
    json *out = json_new(scope, JSON_OBJECT);
    bool filled = head->has_snapshot;
    const char *committed_at = text_copy(scope, time_to_iso(head->committed_at_ms).text);
    bool built =
        json_set(out, "metadata_location", json_new_text(scope, head->metadata_location)) &&
        json_set(out, "table_uuid", json_new_text(scope, head->table_uuid)) &&
        json_set(out, "snapshot_id",
                 optional(scope, filled, json_new_int(scope, head->snapshot_id))) &&
        json_set(out, "sequence_number",
                 optional(scope, filled, json_new_int(scope, head->sequence_number))) &&
        json_set(out, "ref", json_new_text(scope, head->ref)) &&
        json_set(out, "committed_at",
                 optional(scope, filled, json_new_text(scope, committed_at))) &&
        json_set(out, "total_records",
                 optional(scope, head->total_records != ABSENT,
                          json_new_int(scope, head->total_records))) &&
        json_set(out, "format_version", json_new_int(scope, head->format_version)) &&
        json_set(out, "verified", json_new_text(scope, head->verified));
    return built ? out : NULL;
}

static status run(invocation *call, error *err) {
    resolved_table table;
    table_head head;
    TRY(resolve_text(call->scope, call->client, slice_of(call->operands.items[0]),
                     &(resolve_options){0}, &table, err));
    TRY(table_head_of(&table, &head, err));
    return print_object(call, head_to_json(call->scope, &head), err);
}

const command cmd_head = {
    .name = "head",
    .operands = "TABLE",
    .fewest_operands = 1,
    .most_operands = 1,
    .summary = "Show the verified head of a table, branch or tag",
    .details = "TABLE is [catalog:]namespace.table[@branch | @tag | @snapshot-id].",
    .run = run,
};
