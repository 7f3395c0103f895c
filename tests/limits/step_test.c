/* Limits on a step of an append job, and on one of the incremental view. */
#include "clickhouse/ddl.h"
#include "follow/clone.h"
#include "follow/ledger.h"
#include "history.h"
#include "plan/changes.h"

static const char *insert, *stage;

static void keep_statements(const follow_job *job, bool is_failure, const char *line) {
    (void)job, (void)is_failure;
    if (text_starts_with(line, "INSERT"))
        insert = text_copy(&test_scope, line);
    if (text_starts_with(line, "CREATE TABLE") && strstr(line, "_step_"))
        stage = text_copy(&test_scope, line);
}

static const char *empty_target(const http_request *request, int *code) {
    const char *sql = request->body.size ? request->body.data : "";
    *code = 200;
    if (strstr(sql, "system.columns"))
        return "c\tNullable(Int64)\n" STEP_COLUMN "\tLowCardinality(String)\n";
    if (strstr(sql, MERGE_LIMIT)) /* not paused, and no limit of its own */
        return "\t\n";
    return strstr(sql, "engine_full") ? "uuid\tMergeTree\t0\t\t1\n" : NULL;
}

/* A dry run plans one step, and reports its statements. */
static follow_job *append_job(const size_t *sizes, size_t count) {
    static follow_options options = {.dry_run = true, .report = keep_statements};
    follow_job *job = NULL;
    ASSERT_OK(peers_job((peer_script){.answer = empty_target},
                        "type = append\ntable = shop.orders\ntarget = a.b\n", &job));
    history_start("append", sizes, count);
    job->options = &options;
    return job;
}

static bool is_one_step(const size_t *sizes, size_t count) {
    follow_job *job = append_job(sizes, count);
    insert = NULL;
    ASSERT_OK(follow_once(job, &test_error));
    cr_assert_not_null(insert);
    return job->metrics.snapshots_behind == 0;
}

Test(quick, append_step) {
    static const size_t sizes[257];
    cr_assert(is_one_step(sizes, 256));
    cr_assert_not(is_one_step(sizes, 257));
    cr_assert(is_one_step((size_t[]){512 * MIB, 512 * MIB}, 2));
    cr_assert_not(is_one_step((size_t[]){512 * MIB, 512 * MIB + 1}, 2));
}

static status planning(int64_t ms) {
    follow_job *job = append_job((size_t[]){KIB}, 1);
    peers_delay("manifest-1.avro", ms);
    return follow_once(job, &test_error);
}

Test(quick, planning_deadline) {
    ASSERT_DEADLINE(planning, 10 * MINUTE);
}

/* The size of the cursor, which is the comment of a step's table, with this column. */
static status advance(const char *column, size_t *size) {
    schema_field field = {.id = 1, .name = column, .type.kind = TYPE_LONG};
    ledger_step step = {.after = {.table_uuid = "", .ref = "", .target_uuid = ""}};
    step.after.columns = (data_type){.kind = TYPE_STRUCT, .fields = &field, .field_count = 1};
    ledger book = {.job = append_job((size_t[]){KIB}, 1), .database = "d", .prefix = "p"};
    TRY(ledger_advance(&test_scope, &book, &step, &(int64_t){0}, &test_error));
    *size = (size_t)(strrchr(stage, '}') + 1 - strchr(stage, '{'));
    return OK;
}

static status cursor_bytes(size_t size) {
    size_t written = 0;
    ASSERT_OK(advance("", &written));
    TRY(advance(padded("", 'x', size - written).data, &written));
    cr_assert_eq(written, size);
    return OK;
}

Test(quick, cursor_bytes) {
    ASSERT_LIMIT(cursor_bytes, 16 * MIB, ERR_LIMIT, "the cursor is over the size limit");
}

/* Where a refresh ends after the first snapshot, with the options that the view's text gives. */
static int64_t refreshed_to(size_t size) {
    client *from = peers_start((peer_script){0}, "");
    history_start("append", (size_t[]){KIB, 128 * MIB, size - 128 * MIB}, 3);
    buf view = buf_make(&test_scope, MIB);
    ddl_incremental_view(&view, "shop.orders", &(data_type){0}, &(sql_table){"a", "b"});
    const char *options = strstr(view.data, "'max-bytes") + 1;
    changes_request request = {.after = 1};
    resolved_table table;
    changes_step step;
    ASSERT_OK(
        changes_options_parse((slice){options, strcspn(options, "'")}, &request, &test_error));
    ASSERT_OK(changes_resolve(&test_scope, from, slice_of("shop.orders"), &(resolve_options){0},
                              &request, &table, &test_error));
    ASSERT_OK(changes_plan(&test_scope, from, &table, &request, &step, &test_error));
    return step.snapshot_id;
}

Test(quick, view_step) {
    cr_assert_eq(refreshed_to(256 * MIB), 3);
    cr_assert_eq(refreshed_to(256 * MIB + 1), 2);
}
