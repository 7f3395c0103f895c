/* `icefence fence`: prints a table's mark, the newest state of it that this host has seen, or
 * removes the mark. It does not ask the catalog for the table. */
#include "command.h"
#include "table/mark_file.h"

static json *mark_to_json(arena *scope, const mark_file *file, const mark *seen, bool reset) {
    json *out = json_new(scope, JSON_OBJECT), *retired = json_new(scope, JSON_ARRAY);
    bool built = json_set(out, "table", json_new_text(scope, file->table)) &&
                 json_set(out, "file", json_new_text(scope, file->path)) &&
                 json_set(out, "marked", json_new_bool(scope, seen->uuid != NULL)) &&
                 json_set(out, "reset", json_new_bool(scope, reset));
    if (!seen->uuid)
        return built ? out : NULL;
    built = built && json_set(out, "table_uuid", json_new_text(scope, seen->uuid)) &&
            json_set(out, "metadata_location", json_new_text(scope, seen->location)) &&
            json_set(out, "last_sequence_number", json_new_int(scope, seen->sequence_number)) &&
            json_set(out, "retired_uuids", retired);
    for (size_t i = 0; built && i < seen->retired.count; i++)
        built = json_push(retired, json_new_text(scope, seen->retired.items[i].uuid));
    return built ? out : NULL;
}

static status run(invocation *call, error *err) {
    table_ref ref;
    catalog *in = NULL;
    mark_file file;
    TRY(table_ref_parse(call->scope, slice_of(call->operands.items[0]), &ref, err));
    TRY(client_catalog(call->client, ref.catalog, &in, err));
    TRY(mark_file_of(call->scope, call->client, in, &ref.id, &file, err));

    SCRATCH(held);
    bool reset = pairs_bool(&call->options, "reset", false);
    if (reset)
        TRY(mark_file_begin_update(&held, &file, deadline_in(client_timeout_ms(call->client, in)),
                                   &(draft *){0}, err));
    const mark *seen = NULL;
    status result = mark_file_read(&held, &file, &seen, err);
    if (reset && result != ERR_MEMORY)
        result = mark_file_remove(&file, err); /* also one that cannot be read */
    TRY(result);
    return print_object(call, mark_to_json(&held, &file, seen, reset), err);
}

const command cmd_fence = {
    .name = "fence",
    .operands = "TABLE",
    .fewest_operands = 1,
    .most_operands = 1,
    .summary = "Show or reset the newest state of a table that this host has seen",
    .details = "A catalog that serves an older state than this mark, or a fork, is refused.\n"
               "After a deliberate restore, reset the mark on every host.",
    .options =
        (const command_option[]){{"reset", NULL, "forget the mark, and print what it was"}, {0}},
    .run = run,
};
