/* The ddl command prints SQL for the user to run: a database over the gateway, or the incremental
 * view, the aggregate view and the export casts of one table. It sends nothing to ClickHouse. */
#include "clickhouse/ddl.h"
#include "clickhouse/types.h"
#include "command.h"
#include "table/gateway_client.h"
#include "table/resolve.h"

static status name_option(invocation *call, const char *option, sql_table *name, error *err) {
    const char *text = pairs_get(&call->options, option);
    status result = text ? sql_table_parse(call->scope, text, name, err) : OK;
    call->misused = result == ERR_INVALID;
    return result;
}

/* Prints the script, under `key` if JSON was asked for. */
static status print_script(invocation *call, const char *key, const buf *script, error *err) {
    const char *sql = NULL;
    TRY(buf_finish(script, "the output", &sql, err));
    if (!call->json)
        return print_line(sql, err);
    json *object = json_new(call->scope, JSON_OBJECT);
    TRY_ALLOC(json_set(object, key, json_new_text(call->scope, sql)), err);
    return print_json(object, err);
}

static bool wants_aggregates(const invocation *call) {
    return pairs_get(&call->options, "group-by") || pairs_get(&call->options, "sum");
}

static status print_aggregates(invocation *call, const resolved_table *table, sql_table view,
                               error *err) {
    aggregates wanted;
    TRY_IN(aggregates_of(call->scope, table->schema, pairs_get(&call->options, "group-by"),
                         pairs_get(&call->options, "sum"), &wanted, err),
           err, "%s", table->name);
    if (!pairs_get(&call->options, "view"))
        view.name = text_format(call->scope, "%s_totals", view.name);
    TRY_ALLOC(view.name, err);
    buf script = buf_make(call->scope, 64 * MIB);
    ddl_aggregate_view(&script, table->name, &wanted, &view);
    return print_script(call, "aggregate_view", &script, err);
}

/* The one output of icefence that holds the gateway's key. */
static status print_database(invocation *call, const char *name, error *err) {
    if (!*name || call->operands.count || pairs_get(&call->options, "view") ||
        pairs_get(&call->options, "export") || wants_aggregates(call))
        return USAGE_ERROR(call, err,
                           "--database needs a name, and takes no TABLE, --view or --export");
    gateway_config gateway;
    catalog *from = NULL;
    TRY(gateway_config_of(call->client, &gateway, err));
    TRY(client_catalog(call->client, pairs_get(&call->options, "catalog"), &from, err));
    buf script = buf_make(call->scope, MIB);
    ddl_database(&script, name, catalog_name(from), gateway.listen, gateway.access_key,
                 gateway.secret_key);
    return print_script(call, "database", &script, err);
}

static status run(invocation *call, error *err) {
    const char *database = pairs_get(&call->options, "database");
    if (database)
        return print_database(call, database, err);
    if (call->operands.count == 0 || pairs_get(&call->options, "catalog"))
        return USAGE_ERROR(call, err, "give either a TABLE, or --database and perhaps --catalog");
    if (wants_aggregates(call) && pairs_get(&call->options, "export"))
        return USAGE_ERROR(call, err, "--export takes no --group-by or --sum");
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
    if (wants_aggregates(call))
        return print_aggregates(call, &table, view, err);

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
    .operands = "[TABLE]",
    .most_operands = 1,
    .summary = "Print a database over the gateway, or views and export casts for a table",
    .details = "The view needs ClickHouse 26.7 or later. Give its table any ORDER BY, but no\n"
               "PARTITION BY: a refresh is atomic only within one partition.",
    .options =
        (const command_option[]){
            {"database", "NAME", "print a database over the gateway; it holds the key"},
            {"catalog", "NAME", "the catalog whose tables that database has"},
            {"view", "DATABASE.NAME", "the view's name; by default the table's"},
            {"group-by", "COLUMNS", "print a view of counts that follows deletes too"},
            {"sum", "COLUMNS", "the same, with sums"},
            {"export", "DATABASE.NAME", "print only the casts, as a SELECT from this table"},
            {0}},
    .run = run,
};
