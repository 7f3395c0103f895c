/* iceberg_head and iceberg_head_or_error: describe a table's head as a tuple. The second returns a
 * failure as a member of it, so that one bad table does not fail a query over many. */
#include "function.h"
#include "table/head.h"

static void write_head(buf *out, const table_head *head) {
    row_string(out, head->metadata_location);
    row_string(out, head->table_uuid);
    row_nullable_int64(out, head->has_snapshot, head->snapshot_id);
    row_nullable_int64(out, head->has_snapshot, head->sequence_number);
    row_string(out, head->ref);
    row_nullable_int64(out, head->has_snapshot, head->committed_at_ms);
    row_nullable_int64(out, head->total_records != ABSENT, head->total_records);
    row_uint8(out, (uint8_t)head->format_version);
    row_string(out, head->verified);
}

static status head(const sql_call *call, buf *result, error *err) {
    resolved_table table;
    table_head found;
    TRY(resolve_text(call->scope, call->client, call->arguments[0].text, &call->lookup, &table,
                     err));
    TRY(table_head_of(&table, &found, err));
    write_head(result, &found);
    return OK;
}

static status head_or_error(const sql_call *call, buf *result, error *err) {
    TRY(head(call, result, err));
    row_string(result, "");
    return OK;
}

static void write_error(buf *result, const error *failure) {
    write_head(result, &(table_head){.total_records = ABSENT});
    row_string(result, failure->message);
}

const sql_function fn_head[] = {
    {.name = "iceberg_head", .parameters = "s", .evaluate = head},
    {.name = "iceberg_head_or_error",
     .parameters = "s",
     .evaluate = head_or_error,
     .write_failure = write_error},
    {0},
};
