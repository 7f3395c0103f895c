/* The SQL functions that commit files. ClickHouse takes a result's type from the function's XML,
 * and fails a query whose worker writes to standard error. So iceberg_register, whose type is fixed
 * by the XML files in use, cannot warn; iceberg_commit does the same work and has room for that. */
#include "function.h"
#include "ingest/ingest.h"

enum {
    /* For a whole block. Requests under way may add to it; icefence_write_function.xml has room. */
    BLOCK_LIMIT_MS = 60 * 1000
};

/* Several files or patterns come one per line. */
static status read_batch(const sql_call *call, batch *out, error *err) {
    slice files = call->arguments[1].text;
    if (memchr(files.data, '\0', files.size))
        return FAIL(err, ERR_INVALID, "a file name has a NUL byte");
    TRY_ALLOC(text_split(call->scope, files.data, '\n', &out->files), err);
    return batch_id_parse(call->scope, call->arguments[2].text, &out->id, err);
}

static status commit_files(const sql_call *call, partition_overwrite *overwrite, batch *one,
                           buf *result, error *err) {
    table_ref table;
    TRY(table_ref_parse(call->scope, call->arguments[0].text, &table, err));
    TRY(read_batch(call, one, err));
    if (!one->id.text)
        return FAIL(err, ERR_INVALID,
                    "the batch id is empty; ClickHouse may evaluate a call twice, so it needs one");
    commit_options options = {.for_sql = true,
                              .overwrite = overwrite,
                              .limit = {call->lookup.began_us + (int64_t)BLOCK_LIMIT_MS * 1000}};
    if (deadline_left_ms(options.limit) == 0)
        return FAIL(err, ERR_TIMEOUT,
                    "the time for this block ran out before batch '%s'; run the query again",
                    one->id.text);
    TRY(commit_batch(call->client, &table, &options, one, err));
    row_string(result, batch_outcome_name(one->outcome));
    row_nullable_int64(result, one->snapshot_id != ABSENT, one->snapshot_id);
    row_int64(result, one->file_count);
    row_int64(result, one->row_count);
    return OK;
}

static status iceberg_register(const sql_call *call, buf *result, error *err) {
    return commit_files(call, NULL, &(batch){0}, result, err);
}

static status commit_and_warn(const sql_call *call, partition_overwrite *overwrite, buf *result,
                              error *err) {
    batch one = {0};
    TRY(commit_files(call, overwrite, &one, result, err));
    bool unknown = one.outcome == BATCH_REPLAYED && one.in_branch == ANCESTRY_UNKNOWN;
    row_uint8(result, unknown); /* a Nullable's flag */
    if (!unknown)
        row_uint8(result, one.in_branch == ANCESTRY_LEFT);
    row_string(result, one.warning);
    return OK;
}

static status iceberg_commit(const sql_call *call, buf *result, error *err) {
    return commit_and_warn(call, NULL, result, err);
}

static status iceberg_replace_partitions(const sql_call *call, buf *result, error *err) {
    partition_overwrite overwrite = {0};
    TRY(commit_and_warn(call, &overwrite, result, err));
    const removal_report *removed = &overwrite.report;
    row_int64(result, removed->data_files);
    row_int64(result, removed->records);
    row_nullable_int64(result, removed->data_files > 0, removed->parent_id);
    return OK;
}

const sql_function fn_register[] = {
    {.name = "iceberg_register",
     .parameters = "sss",
     .evaluate = iceberg_register,
     .in_order = true},
    {.name = "iceberg_commit", .parameters = "sss", .evaluate = iceberg_commit, .in_order = true},
    {.name = "iceberg_replace_partitions",
     .parameters = "sss",
     .evaluate = iceberg_replace_partitions,
     .in_order = true},
    {0},
};
