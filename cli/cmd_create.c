/* `icefence create`: gets the columns from a list or from a ClickHouse table, and has
 * manage/create.h make the table. */
#include "clickhouse/column_list.h"
#include "clickhouse/statement.h"
#include "manage/create.h"
#include "report.h"

static status read_columns(invocation *call, data_type *out, error *err) {
    const char *list = pairs_get(&call->options, "columns");
    const char *like = pairs_get(&call->options, "like");
    const char *server_name = pairs_get(&call->options, "clickhouse");
    if (!like && (!list || server_name))
        return USAGE_ERROR(call, err, "give --columns, or --like and perhaps --clickhouse");
    data_type listed = {0};
    if (list)
        TRY_IN(clickhouse_columns_parse(call->scope, list, &listed, err), err, "--columns");
    *out = listed;
    if (!like)
        return OK;
    sql_table source;
    clickhouse_server server;
    TRY(sql_table_parse(call->scope, like, &source, err));
    TRY(clickhouse_server_of(&call->client->settings, server_name, &server, err));
    const char *subject = sql_format(call->scope, "$t", &source);
    TRY_ALLOC(subject, err);
    status result = clickhouse_describe(call->scope, &server, subject, &listed, out, err);
    if (result == ERR_UNSUPPORTED)
        error_advise(err, "--columns 'NAME TYPE' does that beside --like");
    TRY_IN(result, err, "%.200s", like);
    return OK;
}

static status run(invocation *call, error *err) {
    arena *scope = call->scope;
    create_request request = {.partition_by = pairs_get(&call->options, "partition-by"),
                              .sort_by = pairs_get(&call->options, "sort-by"),
                              .location = pairs_get(&call->options, "location"),
                              .dry_run = pairs_bool(&call->options, "dry-run", false)};
    table_ref table;
    create_result result;
    TRY(options_of_definition(call, &request.properties, &request.format_version, err));
    TRY(table_ref_parse(scope, slice_of(call->operands.items[0]), &table, err));
    TRY(read_columns(call, &request.columns, err));
    TRY(manage_create(scope, call->client, &table, &request, &result, err));
    change_report report = change_report_make(scope);
    buf_text(&report.what, result.created ? "create the table" : "");
    json *out = json_new(scope, JSON_OBJECT);
    bool built =
        (!result.location || json_set(out, "location", json_new_text(scope, result.location))) &&
        report_definition(scope, &result.definition, out);
    return print_change(call, &report, built ? out : NULL, err);
}

const command cmd_create = {
    .name = "create",
    .operands = "TABLE",
    .fewest_operands = 1,
    .most_operands = 1,
    .summary = "Create a table, from a column list or like a ClickHouse table",
    .details = "Types are ClickHouse's, or Iceberg's primitive ones. A column is required unless\n"
               "it is Nullable. UInt64 becomes decimal(20, 0), DateTime timestamptz, and Enum\n"
               "and IP addresses string. Beside --like, --columns gives columns other types.\n"
               "The transforms are year, month, day, hour, bucket(N, c) and truncate(N, c).\n"
               "A table that exists with the same definition is left as it is.",
    .options =
        (const command_option[]){
            {"columns", "LIST", "as in 'id Int64, at DateTime64(6), note Nullable(String)'"},
            {"like", "DATABASE.NAME", "take the columns of this ClickHouse table"},
            {"clickhouse", "NAME", "its server, a [clickhouse.NAME] section"},
            {"partition-by", "LIST", "as in 'day(at), bucket(4, id), region'"},
            {"sort-by", "LIST", "as in 'region, at DESC NULLS FIRST'"},
            {"set", "KEY=VALUE", "a table property; may be repeated"},
            {"format-version", "N", "2, the default, or 3"},
            {"location", "URI", "its folder; by default the catalog chooses"},
            {"dry-run", NULL, "show the definition, and create nothing"},
            {0},
        },
    .run = run,
};
