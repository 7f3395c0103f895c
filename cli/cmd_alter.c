/* `icefence alter`: turns its options, in their order, into one change (manage/alter.h), and prints
 * the definition that results. */
#include "manage/alter.h"
#include "manage/properties.h"
#include "report.h"

static status read_option(invocation *call, const pair *option, alter_request *request,
                          error *err) {
    static const char *const edits[] = {[COLUMNS_ADD] = "add",
                                        [COLUMNS_RENAME] = "rename",
                                        [COLUMNS_DROP] = "drop",
                                        [COLUMNS_WIDEN] = "widen"};
    for (column_edit edit = 0; edit < COUNT_OF(edits); edit++) {
        if (!text_equal(option->key, edits[edit]))
            continue;
        column_step *step = VECTOR_PUSH(call->scope, &request->steps);
        TRY_ALLOC(step, err);
        *step = (column_step){edit, option->value};
    }
    if (!text_equal(option->key, "unset"))
        return OK;
    const char *key = slice_copy(call->scope, slice_trim(slice_of(option->value)));
    TRY_ALLOC(text_list_add(call->scope, &request->unset, key), err);
    if (pairs_get(&request->set, key))
        return USAGE_ERROR(call, err, "%.200s is both set and unset", key);
    return property_check(key, NULL, err);
}

static status run(invocation *call, error *err) {
    alter_request request = {.partition_by = pairs_get(&call->options, "partition-by"),
                             .sort_by = pairs_get(&call->options, "sort-by"),
                             .dry_run = pairs_bool(&call->options, "dry-run", false)};
    TRY(options_of_definition(call, &request.set, &request.format_version, err));
    for (size_t i = 0; i < call->options.count; i++)
        TRY(read_option(call, &call->options.items[i], &request, err));
    table_ref table;
    table_definition altered;
    change_report report = change_report_make(call->scope);
    TRY(table_ref_parse(call->scope, slice_of(call->operands.items[0]), &table, err));
    TRY(manage_alter(call->scope, call->client, &table, &request, &altered, &report, err));
    json *out = json_new(call->scope, JSON_OBJECT);
    return print_change(call, &report, report_definition(call->scope, &altered, out) ? out : NULL,
                        err);
}

const command cmd_alter = {
    .name = "alter",
    .operands = "TABLE",
    .fewest_operands = 1,
    .most_operands = 1,
    .summary = "Show or change a table's columns, partitioning, sort order and properties",
    .details = "All changes land in one commit, and no file is rewritten. Column options apply\n"
               "in their order, and each takes a list. A nested field is address.city or\n"
               "tags.element. An added column is optional. Types and lists are those of create.",
    .options =
        (const command_option[]){
            {"add", "LIST", "as in 'note String, score Float64'"},
            {"rename", "LIST", "as in 'note TO remark'"},
            {"drop", "LIST", "columns to drop; their values stay in the files"},
            {"widen", "LIST", "as in 'total Int64', or 'id Nullable(Int64)'"},
            {"partition-by", "LIST", "the partitioning of new files; '' for none"},
            {"sort-by", "LIST", "the sort order of new files; '' for none"},
            {"set", "KEY=VALUE", "set a property; may be repeated"},
            {"unset", "KEY", "remove a property; may be repeated"},
            {"format-version", "N", "upgrade to 2 or 3"},
            {"dry-run", NULL, "show the result, and change nothing"},
            {0},
        },
    .run = run,
};
