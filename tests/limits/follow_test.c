/* Limits on `follow`, and on the SQL that it and the planner write. */
#include "clickhouse/path_lookup.h"
#include "follow/ledger.h"
#include "peers.h"

#define APPEND_JOB "type = append\ntable = shop.orders\ntarget = a.b\n"

static status jobs(size_t count) {
    buf more = buf_make(&test_scope, MIB);
    for (size_t i = 1; i < count; i++)
        buf_format(&more, "[job.j%zu]\ntype = attach\ntable = shop.orders\ntarget = a.t%zu\n", i,
                   i);
    return peers_job((peer_script){0}, TEXT(APPEND_JOB "%s", more.data), &(follow_job *){0});
}

static const char *duration_key;

static status duration(size_t ms) {
    return peers_job((peer_script){0}, TEXT(APPEND_JOB "%s = %zu\n", duration_key, ms),
                     &(follow_job *){0});
}

Test(quick, jobs) {
    static const char *const keys[] = {"poll-ms", "max-backoff-ms", "step-timeout-ms"};
    ASSERT_LIMIT(jobs, FOLLOW_MOST_JOBS, ERR_LIMIT, "at most 256 jobs");
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        duration_key = keys[i];
        ASSERT_LIMIT(duration, 24 * 3600 * 1000, ERR_CONFIG, keys[i]);
    }
}

static size_t listings_left;

/* Only the last listing has the cursor that the anchor names. */
static const char *moving_cursor(const http_request *request, int *code) {
    static const char before[] = "startsWith(name, '", attempt[] = "0123456789abcdef";
    const char *prefix = strstr(request->body.data, before) + strlen(before);
    int size = (int)strcspn(prefix, "'");
    *code = 200;
    return TEXT("%.*s\t{\"version\":1,\"first\":\"%s\"}\t\n%s", size, prefix, attempt,
                --listings_left ? "" : TEXT("%.*s_cursor_0_%s\t\t\n", size, prefix, attempt));
}

static status listings(size_t count) {
    follow_job *job = NULL;
    listings_left = count;
    ASSERT_OK(peers_job((peer_script){.answer = moving_cursor}, APPEND_JOB, &job));
    return ledger_open(&test_scope, job, &(ledger){0}, &test_error);
}

Test(quick, cursor_listings) {
    ASSERT_LIMIT(listings, 5, ERR_MALFORMED, "the cursor is incomplete");
}

Test(heavy, statement_bytes) {
    cr_assert_not_null(sql_format(&test_scope, "$s", padded("", 'x', 256 * MIB).data));
    cr_assert_null(sql_format(&test_scope, "$s;", padded("", 'x', 256 * MIB).data));
}

static size_t level_found(size_t level) {
    const char *rest = times("/x", level - 1);
    const path_value files[] = {{TEXT("t/a%s", rest), "1"}, {TEXT("t/b%s", rest), "2"}};
    size_t found = 0;
    ASSERT_OK(path_lookup_depth(files, COUNT_OF(files), &found, &test_error));
    return found;
}

Test(quick, path_levels) {
    cr_assert_eq(level_found(8), 8);
    cr_assert_eq(level_found(9), 0);
}
