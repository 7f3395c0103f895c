/* iceberg_history: returns a table's snapshots as an array of tuples. */
#include "function.h"
#include "table/history.h"

static void write_optional(buf *out, int64_t number) {
    row_nullable_int64(out, number != ABSENT, number);
}

static void write_entry(buf *out, const history_entry *entry) {
    row_int64(out, entry->snapshot->id);
    write_optional(out, entry->snapshot->parent_id);
    row_int64(out, entry->snapshot->sequence_number);
    row_int64(out, entry->snapshot->timestamp_ms);
    row_string(out, entry->operation);
    row_size(out, entry->refs.count);
    for (size_t i = 0; i < entry->refs.count; i++)
        row_string(out, entry->refs.items[i]);
    row_uint8(out, entry->is_ancestor);
    write_optional(out, entry->added_records);
    write_optional(out, entry->deleted_records);
    write_optional(out, entry->total_records);
}

static status history(const sql_call *call, buf *result, error *err) {
    table_history found;
    TRY(table_history_of(call->scope, call->client, call->arguments[0].text, &call->lookup, &found,
                         err));
    row_size(result, found.count);
    for (size_t i = 0; i < found.count; i++)
        write_entry(result, &found.entries[i]);
    return OK;
}

const sql_function fn_history[] = {
    {.name = "iceberg_history", .parameters = "s", .evaluate = history, .is_shared = true},
    {0},
};
