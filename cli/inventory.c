/* Loads a table's inventory (plan/inventory.h), and prints the rows that a command makes of it. */
#include "inventory.h"

enum {
    READING_TIMEOUT_MS = 10 * 60 * 1000 /* a command may wait longer than a query */
};

const command_option inventory_options[] = {
    {"filter", "FILTER", "only the files that may hold matching rows"}, {0}};

json *partition_row(arena *scope, const listed_partition *partition) {
    json *row = json_new(scope, JSON_OBJECT), *values = json_new(scope, JSON_OBJECT);
    bool built = json_set(row, "partition", values) &&
                 json_set(row, "spec_id", json_new_int(scope, partition->spec_id));
    for (size_t i = 0; built && i < partition->values.count; i++) {
        const pair *field = &partition->values.items[i];
        built = json_set(values, field->key,
                         field->value ? json_new_text(scope, field->value)
                                      : json_new(scope, JSON_NULL));
    }
    return built ? row : NULL;
}

status print_inventory(invocation *call, partition_rows add_rows, error *err) {
    resolved_table table;
    inventory found;
    TRY(resolve_text(call->scope, call->client, slice_of(call->operands.items[0]),
                     &(resolve_options){.wants_files = true}, &table, err));
    table.store.due = deadline_in(READING_TIMEOUT_MS);
    TRY(inventory_load(call->scope, call->client, &table,
                       slice_of(pairs_text(&call->options, "filter", "")), &found, err));
    json *rows = json_new(call->scope, JSON_ARRAY);
    for (size_t i = 0; i < found.count; i++)
        TRY_ALLOC(add_rows(call->scope, &found.items[i], rows), err);
    return print_rows(call, rows, err);
}
