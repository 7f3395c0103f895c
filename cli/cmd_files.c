/* `icefence files`: one row for each live data file and delete file. */
#include "inventory.h"

static bool add_rows(arena *scope, const listed_partition *partition, json *rows) {
    bool built = true;
    for (size_t i = 0; built && i < partition->file_count; i++) {
        const manifest_entry *entry = partition->files[i];
        const data_file *file = &entry->file;
        json *row = partition_row(scope, partition);
        built = json_set(row, "content", json_new_text(scope, file_content_name(file->content))) &&
                json_set(row, "format", json_new_text(scope, file->format)) &&
                json_set(row, "records", json_new_int(scope, file->record_count)) &&
                json_set(row, "bytes", json_new_int(scope, file->size)) &&
                json_set(row, "snapshot_id", json_new_int(scope, entry->snapshot_id)) &&
                json_set(row, "sequence_number", json_new_int(scope, entry->sequence_number)) &&
                json_set(row, "path", json_new_text(scope, file->path)) && json_push(rows, row);
    }
    return built;
}

static status run(invocation *call, error *err) {
    return print_inventory(call, add_rows, err);
}

const command cmd_files = {
    .name = "files",
    .operands = "TABLE",
    .fewest_operands = 1,
    .most_operands = 1,
    .summary = "List a table's data files and delete files, by partition",
    .options = inventory_options,
    .run = run,
};
