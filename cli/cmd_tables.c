/* `icefence tables`: prints the names of a catalog's tables (table/names.h), one to a line. */
#include "command.h"
#include "table/names.h"

static status run(invocation *call, error *err) {
    text_list names;
    slice place = slice_of(call->operands.count ? call->operands.items[0] : "");
    TRY(table_names(call->scope, call->client, place, &(resolve_options){0}, &names, err));
    json *list = json_new(call->scope, JSON_ARRAY);
    for (size_t i = 0; i < names.count; i++) {
        TRY_ALLOC(json_push(list, json_new_text(call->scope, names.items[i])), err);
        TRY(call->json ? OK : print_line(names.items[i], err));
    }
    return call->json ? print_json(list, err) : OK;
}

const command cmd_tables = {
    .name = "tables",
    .operands = "[CATALOG:][NAMESPACE]",
    .most_operands = 1,
    .summary = "List the tables of a catalog or a namespace, at every depth",
    .run = run,
};
