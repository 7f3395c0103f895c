/* `icefence history`: resolves a table and prints its snapshots (table/history.h), as text or as
 * JSON. */
#include "command.h"
#include "table/history.h"

#include <inttypes.h>
#include <stdio.h>

#define ROW_FORMAT "%c %-20s %-20s %8s  %-24s  %-9s %10s %10s %12s  "

static json *entry_to_json(arena *scope, const history_entry *entry) {
    const snapshot *of = entry->snapshot;
    json *out = json_new(scope, JSON_OBJECT);
    json *refs = json_new(scope, JSON_ARRAY);
    bool built = true;
    for (size_t i = 0; built && i < entry->refs.count; i++)
        built = json_push(refs, json_new_text(scope, entry->refs.items[i]));
    const char *committed_at = text_copy(scope, time_to_iso(of->timestamp_ms).text);
    built = built && json_set(out, "snapshot_id", json_new_int(scope, of->id)) &&
            json_set(out, "parent_id", number_or_null(scope, of->parent_id)) &&
            json_set(out, "sequence_number", json_new_int(scope, of->sequence_number)) &&
            json_set(out, "committed_at", json_new_text(scope, committed_at)) &&
            json_set(out, "operation", json_new_text(scope, entry->operation)) &&
            json_set(out, "refs", refs) &&
            json_set(out, "is_ancestor", json_new_bool(scope, entry->is_ancestor)) &&
            json_set(out, "added_records", number_or_null(scope, entry->added_records)) &&
            json_set(out, "deleted_records", number_or_null(scope, entry->deleted_records)) &&
            json_set(out, "total_records", number_or_null(scope, entry->total_records));
    return built ? out : NULL;
}

typedef struct {
    char text[24];
} number_text;

static number_text cell(int64_t number) {
    number_text out = {"-"};
    if (number != ABSENT)
        snprintf(out.text, sizeof out.text, "%" PRId64, number);
    return out;
}

static status print_entry(const history_entry *entry, error *err) {
    SCRATCH(scope);
    const snapshot *of = entry->snapshot;
    buf line = buf_make(&scope, 64 * MIB);
    buf_format(&line, ROW_FORMAT, entry->is_ancestor ? '*' : ' ', cell(of->id).text,
               cell(of->parent_id).text, cell(of->sequence_number).text,
               time_to_iso(of->timestamp_ms).text, entry->operation,
               cell(entry->added_records).text, cell(entry->deleted_records).text,
               cell(entry->total_records).text);
    for (size_t i = 0; i < entry->refs.count; i++)
        buf_format(&line, "%s%s", i ? ", " : "", entry->refs.items[i]);
    TRY(buf_check(&line, "the output", err));
    for (size_t i = 0; i < line.size; i++) /* names come from the catalog */
        if ((unsigned char)line.data[i] < ' ')
            line.data[i] = '?';
    while (line.data[line.size - 1] == ' ')
        buf_truncate(&line, line.size - 1);
    return print_line(line.data, err);
}

static status run(invocation *call, error *err) {
    int64_t last = INT64_MAX;
    TRY(option_number(call, "last", 1, &last, err));
    table_history history;
    TRY(table_history_of(call->scope, call->client, slice_of(call->operands.items[0]),
                         &(resolve_options){0}, &history, err));
    size_t first = (uint64_t)last < history.count ? history.count - (size_t)last : 0;
    if (call->json) {
        json *list = json_new(call->scope, JSON_ARRAY);
        for (size_t i = first; i < history.count; i++)
            TRY_ALLOC(json_push(list, entry_to_json(call->scope, &history.entries[i])), err);
        return print_json(list, err);
    }
    TRY(print_line(text_format(call->scope, ROW_FORMAT "refs", ' ', "snapshot", "parent",
                               "sequence", "committed", "operation", "added", "deleted", "total"),
                   err));
    for (size_t i = first; i < history.count; i++)
        TRY(print_entry(&history.entries[i], err));
    return OK;
}

const command cmd_history = {
    .name = "history",
    .operands = "TABLE",
    .fewest_operands = 1,
    .most_operands = 1,
    .summary = "List a table's snapshots, oldest first",
    .details = "A * marks the head of the named ref and its ancestors. The counts are rows.",
    .options = (const command_option[]){{"last", "N", "list only the newest N snapshots"}, {0}},
    .run = run,
};
