/* Limits on a whole commit of files: its deadlines, its uploads and its index of paths. */
#include "base/os.h"
#include "history.h"
#include "ingest/ingest.h"
#include "udf/function.h"

#include <stdio.h>
#include <unistd.h>

#define STAGED "s3://b/t/in/new.parquet"
#define NO_RETRIES "commit.retry.num-retries = 0\n"

extern const sql_function fn_register[];

static int first_code;
static size_t manifests_read;

/* A reply to a commit only has to have a table's uuid and name the snapshot. */
static const char *commits(const http_request *request, int *code) {
    manifests_read += strstr(request->url, "manifest-1.avro") != NULL;
    if (!text_equal(request->method, "POST"))
        return NULL;
    *code = first_code;
    first_code = 200;
    return *code == 200 ? TEXT("{\"table-uuid\":\"u\",\"request\":%s}", request->body.data)
                        : "{\"error\":{\"message\":\"not now\"}}";
}

static client *writer(int code, const char *slow, int64_t ms, const char *settings) {
    first_code = code;
    client *from =
        peers_start((peer_script){.answer = commits, .slow = slow, .slow_ms = ms}, settings);
    history_start("append", (size_t[]){KIB}, 1);
    peers_serve("new.parquet", orders_file());
    return from;
}

static status commit_file(client *from, const char *file, bool own) {
    table_ref table = orders_ref();
    batch one = {.upload = *file == '/'};
    cr_assert(text_list_add(&test_scope, &one.files, file));
    TRY(commit_batch(from, &table, &(commit_options){.own = own}, &one, &test_error));
    cr_assert_eq(one.outcome, BATCH_COMMITTED);
    return OK;
}

/* A Parquet file with a hole before its footer. */
static const char *local_file(size_t size) {
    const char *path = TEXT("%s/local.parquet", test_folder());
    slice contents = orders_file();
    FILE *out = fopen(path, "w");
    cr_assert(out && fputs("PAR1", out) >= 0 &&
              fseek(out, (long)(size - contents.size), SEEK_SET) == 0 &&
              fwrite(contents.data, contents.size, 1, out) == 1 && fclose(out) == 0);
    return path;
}

static status reading_the_base(int64_t ms) {
    return commit_file(writer(200, "list-1.avro", ms, NO_RETRIES), STAGED, false);
}

static status writing_for_a_file(int64_t ms) {
    return commit_file(writer(200, "PUT ", ms, NO_RETRIES), STAGED, false);
}

static status uploading_two_megabytes(int64_t ms) {
    return commit_file(writer(200, "PUT ", ms, NO_RETRIES), local_file(2000000), false);
}

static status conflict(int64_t ms) {
    return commit_file(writer(409, "POST ", ms, "timeout-ms = 120000\n"), STAGED, false);
}

Test(quick, commit_deadlines) {
    ASSERT_DEADLINE(reading_the_base, 30 * SECOND);
    ASSERT_DEADLINE(writing_for_a_file, 30 * SECOND + 100);
    ASSERT_DEADLINE(uploading_two_megabytes, 32 * SECOND + 100);
    ASSERT_DEADLINE_FAILS(conflict, MINUTE, ERR_CONFLICT, "not now");
}

static status refused_and_owned(int64_t ms) {
    return commit_file(writer(403, IN_TABLE("DELETE", "in/new.parquet"), ms, ""), STAGED, true);
}

Test(quick, owned_deadline) {
    ASSERT_FAILS(refused_and_owned(20 * SECOND - 1), ERR_DENIED, "have been deleted");
    ASSERT_FAILS(refused_and_owned(20 * SECOND + 1), ERR_DENIED, "are kept (DELETE " STAGED);
}

/* One row of a block whose earlier rows took `earlier_ms`. */
static status register_row(int64_t earlier_ms, int64_t writing_ms) {
    sql_call call = {
        .scope = &test_scope,
        .client = writer(200, "PUT ", writing_ms,
                         "sql.tables = *\n[table.shop.orders]\nstaging-prefix = s3://b/t/in/\n"),
        .arguments = {{slice_of("shop.orders")}, {slice_of(STAGED)}, {slice_of("batch")}}};
    call.lookup.began_us = os->monotonic_us();
    peers_wait(earlier_ms);
    buf answer = buf_make(&test_scope, KIB);
    return fn_register->evaluate(&call, &answer, &test_error);
}

static status row_that_starts_at(int64_t ms) {
    return register_row(ms, 0);
}

static status row_that_ends_at(int64_t ms) {
    return register_row(50 * SECOND, ms - INT64_C(50) * SECOND);
}

Test(quick, register_block_deadline) {
    ASSERT_DEADLINE_FAILS(row_that_starts_at, MINUTE, ERR_TIMEOUT, "time for this block ran out");
    ASSERT_DEADLINE(row_that_ends_at, MINUTE);
}

/* The store refuses to begin the upload, so that a file within the limit need not be read. */
static status upload_bytes(size_t size) {
    status result = commit_file(writer(403, NULL, 0, ""), local_file(size), false);
    return result == ERR_DENIED && first_code == 200 ? OK : result;
}

Test(quick, upload_bytes) {
    ASSERT_LIMIT(upload_bytes, 5 * MIB * MIB, ERR_LIMIT, "over the upload limit");
}

static status grow_file(void *size, const stored_file *file, error *err) {
    (void)err;
    if (!text_ends_with(file->where.path, ".lock"))
        cr_assert_eq(truncate(file->where.path, *(off_t *)size), 0);
    return OK;
}

/* Whether a commit reads the manifest again, once zeroes have filled up the index. */
static bool index_is_rebuilt(size_t size) {
    client *from = writer(200, NULL, 0, "");
    storage disk = {0};
    ASSERT_OK(commit_file(from, STAGED, false));
    ASSERT_OK(location_parse_list(&test_scope, TEXT("%s/paths", from->state_dir), &disk.allowed,
                                  &test_error));
    ASSERT_OK(
        storage_list(&disk, disk.allowed.items, grow_file, &(off_t){(off_t)size}, &test_error));
    manifests_read = 0;
    ASSERT_OK(commit_file(from, STAGED, false));
    return manifests_read > 0;
}

Test(heavy, path_index_bytes) {
    cr_assert_not(index_is_rebuilt(1024 * MIB));
    cr_assert(index_is_rebuilt(1024 * MIB + 1));
}
