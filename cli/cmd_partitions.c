/* `icefence partitions`: one row for each partition that has live files. */
#include "inventory.h"

static bool add_rows(arena *scope, const listed_partition *partition, json *rows) {
    json *row = partition_row(scope, partition);
    return json_set(row, "data_files", json_new_int(scope, partition->data_files)) &&
           json_set(row, "records", json_new_int(scope, partition->records)) &&
           json_set(row, "bytes", json_new_int(scope, partition->bytes)) &&
           json_set(row, "delete_files", json_new_int(scope, partition->delete_files)) &&
           json_set(row, "delete_records", json_new_int(scope, partition->delete_records)) &&
           json_push(rows, row);
}

static status run(invocation *call, error *err) {
    return print_inventory(call, add_rows, err);
}

const command cmd_partitions = {
    .name = "partitions",
    .operands = "TABLE",
    .fewest_operands = 1,
    .most_operands = 1,
    .summary = "List a table's partitions, with their files, rows and bytes",
    .details = "Rows and bytes are those of the data files, before deletes.",
    .options = inventory_options,
    .run = run,
};
