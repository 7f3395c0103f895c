#include "clickhouse/ddl.h"
#include "clickhouse/types.h"
#include "command.h"
#include "table/resolve.h"

static status name_option(invocation *call, const char *option, sql_table *name, error *err) {
    const char *text = pairs_get(&call->options, option);
    status result = text ? sql_table_parse(call->scope, text, name, err) : OK;
    call->misused = result == ERR_INVALID;
    return result;
}

static status run(invocation *call, error *err) {
    sql_table view = {0};
    sql_table source = {0};
    resolved_table table;
    TRY(name_option(call, "view", &view, err));
    TRY(name_option(call, "export", &source, err));
    TRY(resolve_text(call->scope, call->client, slice_of(call->operands.items[0]),
                     &(resolve_options){0}, &table, err));
    const data_type *columns = &table.schema->columns;
    TRY_IN(clickhouse_check_types(columns, err), err, "%s", table.name);
    const table_id *id = &table.ref.id;
    if (!view.name)
        view = (sql_table){id->levels.items[id->levels.count - 1], id->name};

    buf script = buf_make(call->scope, 64 * MIB);
    buf export = buf_make(call->scope, 64 * MIB);
    ddl_incremental_view(&script, table.name, columns, &view);
    ddl_export_select(&export, columns, source.name ? &source : &view);
    TRY(buf_check(&script, "the output", err));
    TRY(buf_check(&export, "the output", err));
    if (call->json) {
        json *both = json_new(call->scope, JSON_OBJECT);
        TRY_ALLOC(json_set(both, "incremental_view", json_new_text(call->scope, script.data)) &&
                      json_set(both, "export", json_new_text(call->scope, export.data)),
                  err);
        return print_json(both, err);
    }
    if (source.name)
        return print_line(export.data, err);
    buf_text(&script, "\n\n-- The casts for writing Parquet files to register in the table:\n-- ");
    for (const char *at = export.data; *at; at++)
        buf_format(&script, "%c%s", *at, *at == '\n' ? "-- " : "");
    TRY(buf_check(&script, "the output", err));
    return print_line(script.data, err);
}

const command cmd_ddl = {
    .name = "ddl",
    .operands = "TABLE",
    .fewest_operands = 1,
    .most_operands = 1,
    .summary = "Print an incremental view of a table, and the casts for exporting to it",
    .details = "The view needs ClickHouse 26.7 or later. Give its table any ORDER BY, but no\n"
               "PARTITION BY: a refresh is atomic only within one partition.",
    .options =
        (const command_option[]){
            {"view", "DATABASE.NAME", "the view's name; by default the table's"},
            {"export", "DATABASE.NAME", "print only the casts, as a SELECT from this table"},
            {0}},
    .run = run,
};
