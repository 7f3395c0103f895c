/* The default deadlines of `expire`. */
#include "base/os.h"
#include "history.h"
#include "upkeep/expire.h"

static int conflicts_left, searches;

static const char *removals(const http_request *request, int *code) {
    searches += strstr(request->url, "/tables?") || text_ends_with(request->url, "/tables");
    if (request->body.size && strstr(request->body.data, "set-properties")) {
        json *update = json_first(json_get(test_json(request->body.data), "updates"));
        history_set_properties(json_get(update, "updates"));
    }
    if (!request->body.size || !strstr(request->body.data, "remove-snapshots"))
        return peers_set_properties(request, code);
    if (conflicts_left-- > 0)
        *code = 409;
    else
        history_expire();
    return NULL;
}

static void no_jitter(void *bytes, size_t size) {
    memset(bytes, 0, size);
}

/* Expires the first of two snapshots. Files that are left count as a failure. */
static status expire(const char *operation, int conflicts, const char *slow, int64_t ms) {
    static os_interface steady;
    table_ref ref = orders_ref();
    expire_report report;
    conflicts_left = conflicts;
    client *from = peers_start((peer_script){.answer = removals, .slow = slow, .slow_ms = ms},
                               "timeout-ms = 120000\n");
    history_start(operation, (size_t[]){KIB, KIB}, 2);
    steady = *os;
    steady.random = no_jitter;
    os = &steady;
    TRY(expire_table(from, &ref, &(expire_options){.retention = {0, 1}}, &report, &test_error));
    cr_assert_eq(report.snapshots_expired, 1);
    test_error = report.files_left;
    return test_error.code;
}

static status conflict(int64_t ms) {
    return expire("append", 1, "remove-snapshots", ms);
}

static status dating(int64_t ms) {
    return expire("overwrite", 0, IN_TABLE("HEAD", "data/1.parquet"), ms);
}

static status deleting_metadata(int64_t ms) {
    return expire("append", 0, IN_TABLE("DELETE", "metadata/list-1.avro"), ms);
}

Test(quick, expire_deadlines) {
    ASSERT_DEADLINE_FAILS(conflict, MINUTE, ERR_CONFLICT, "expire.timeout-ms");
    ASSERT_DEADLINE(dating, 10 * MINUTE);
    ASSERT_DEADLINE(deleting_metadata, HOUR);
}

/* Whether the second of two expiries, `ms` apart, searches for neighbours again. */
static bool searches_again(const char *operation, int64_t ms) {
    table_ref ref = orders_ref();
    expire_report report;
    conflicts_left = 0;
    client *from = peers_start((peer_script){.answer = removals}, "");
    for (int round = 0; round < 2; round++) {
        peers_wait(round * ms);
        searches = 0;
        history_start(operation, (size_t[]){KIB, KIB}, 2);
        ASSERT_OK(
            expire_table(from, &ref, &(expire_options){.retention = {0, 1}}, &report, &test_error));
        cr_assert_gt(report.metadata_files_deleted, 0, "%s", report.files_left.message);
        cr_assert(round > 0 || searches > 0);
    }
    return searches > 0;
}

Test(quick, a_search_without_neighbours) {
    cr_assert_not(searches_again("append", 5 * MINUTE - 1));
    cr_assert(searches_again("append", 5 * MINUTE + 1));
    cr_assert(searches_again("overwrite", 1), "data files go only after a new search");
}
