/* Default deadlines, against a peer that answers a millisecond before or after them. */
#include "cli/doctor/doctor.h"
#include "commit/deletion_notice.h"
#include "follow/job.h"
#include "peers.h"
#include "upkeep/gc.h"

static client *looking;

static status look_up(peer_script script, resolved_table *table) {
    table_ref ref = orders_ref();
    looking = peers_start(script, "");
    return resolve_table(&test_scope, looking, &ref, &(resolve_options){0}, table, &test_error);
}

static status lookup(int64_t ms) {
    return look_up((peer_script){.slow = "/tables/", .slow_ms = ms}, &(resolved_table){0});
}

Test(quick, lookup_deadline) {
    ASSERT_DEADLINE(lookup, 8 * SECOND);
}

static const char *stored_metadata(void) {
    buf text = buf_make(&test_scope, MIB);
    json_write(&text, json_get(test_json(orders_reply(1, "list.avro")), "metadata"));
    return text.data;
}

static follow_job *mirror_job(const char *slow, int64_t ms) {
    follow_job *job = NULL;
    ASSERT_OK(peers_job((peer_script){.slow = slow, .slow_ms = ms},
                        "type = attach\nnamespace = shop\ndatabase = shop\n", &job));
    return job;
}

static status query(int64_t ms) {
    return clickhouse_select(&test_scope, &mirror_job("SELECT", ms)->server, "SELECT 1", 1,
                             &(clickhouse_result){0}, &test_error);
}

static status statement(int64_t ms) {
    return job_change(mirror_job("DROP", ms), "DROP TABLE a.b", &test_error);
}

static status namespace_listing(int64_t ms) {
    return follow_once(mirror_job("/shop/tables", ms), &test_error);
}

/* The lookup comes first, since it also starts to read the file. */
static status large_metadata(int64_t ms) {
    follow_job *job = NULL;
    ASSERT_OK(peers_job((peer_script){.verifies = true},
                        "type = attach\ntable = shop.orders\ntarget = a.b\n", &job));
    peers_serve("1.metadata.json", padded(stored_metadata(), ' ', MIB + 1));
    ASSERT_OK(resolve_table(&test_scope, job->client, &job->source, &(resolve_options){0},
                            &(resolved_table){0}, &test_error));
    peers_delay(IN_TABLE("GET", "metadata/1.metadata.json"), ms);
    return follow_once(job, &test_error);
}

Test(quick, follower_deadlines) {
    ASSERT_DEADLINE(query, MINUTE);
    ASSERT_DEADLINE(statement, HOUR);
    ASSERT_DEADLINE(namespace_listing, MINUTE);
    ASSERT_DEADLINE(large_metadata, MINUTE);
}

#define LISTED(name, year)                                                                         \
    "<Contents><Key>t/metadata/" name "</Key><Size>9</Size>"                                       \
    "<LastModified>" year "-01-01T00:00:00.000Z</LastModified></Contents>"

static const char *table_folder(const http_request *request, int *code) {
    *code = 200;
    if (strstr(request->url, "list-type"))
        return "<ListBucketResult><IsTruncated>false</IsTruncated>" LISTED("1.metadata.json",
                                                                           "2020")
            LISTED("list.avro", "2020") LISTED("other.metadata.json", "2019") "</ListBucketResult>";
    return strstr(request->url, "other.metadata.json") ? stored_metadata() : NULL;
}

static const finding *path_check(int64_t ms) {
    diagnosis found = {.scope = &test_scope};
    client *from = peers_start((peer_script){table_folder, "list-type", ms, .verifies = true}, "");
    peers_serve("1.metadata.json", slice_of(stored_metadata()));
    examine_table(&found, from, "shop.orders");
    size_t at = 0;
    while (at < found.findings.count && !text_equal(found.findings.items[at].check, "path"))
        at++;
    cr_assert_lt(at, found.findings.count);
    return &found.findings.items[at];
}

Test(quick, doctor_deadline) {
    cr_assert_eq(path_check(5 * MINUTE - 1)->level, FINDING_OK);
    const finding *late = path_check(5 * MINUTE + 1);
    cr_assert(late->level == FINDING_WARNING && strstr(late->message, "too slow"));
}

static status collect(const char *slow, int64_t ms) {
    table_ref ref = orders_ref();
    client *from =
        peers_start((peer_script){.answer = table_folder, .slow = slow, .slow_ms = ms}, "");
    return gc_table(&test_scope, from, &ref, &(gc_options){.grace_ms = ABSENT}, &(gc_report){0},
                    &test_error);
}

static status folder_listing(int64_t ms) {
    return collect("list-type", ms);
}

static status manifests(int64_t ms) {
    return collect("list.avro", ms);
}

static status other_metadata(int64_t ms) {
    return collect("other.metadata.json", ms);
}

static status notice(int64_t ms) {
    resolved_table table;
    ASSERT_OK(look_up(
        (peer_script){.answer = peers_set_properties, .slow = "set-properties", .slow_ms = ms},
        &table));
    return notice_post(&test_scope, looking, &table, 0, &(deletion_notice){0}, &test_error);
}

Test(quick, gc_deadlines) {
    ASSERT_DEADLINE(folder_listing, 6 * HOUR);
    ASSERT_DEADLINE(manifests, 10 * MINUTE);
    ASSERT_DEADLINE(other_metadata, 5 * MINUTE);
    ASSERT_DEADLINE(notice, 30 * SECOND);
}

static pairs announced;

static const char *keep_notice(const http_request *request, int *code) {
    json *body = NULL;
    *code = 200;
    if (text_equal(request->method, "POST")) {
        ASSERT_OK(json_parse(&test_scope, request->body, &body, &test_error));
        ASSERT_OK(json_to_pairs(&test_scope,
                                json_get(json_first(json_get(body, "updates")), "updates"),
                                &announced, &test_error));
    }
    return peers_set_properties(request, code);
}

Test(quick, notice_life) {
    resolved_table table;
    deletion_notice begun;
    storage disk = {0};
    location_list files = {0};
    ASSERT_OK(look_up((peer_script){.answer = keep_notice}, &table));
    ASSERT_OK(notice_post(&test_scope, looking, &table, INT64_MAX, &begun, &test_error));
    cr_assert_eq(deadline_left_ms(begun.due), 10 * MINUTE);

    ASSERT_OK(location_parse_list(&test_scope, test_folder(), &disk.allowed, &test_error));
    ASSERT_OK(location_parse_list(&test_scope, TEXT("%s/f", disk.allowed.items[0].uri), &files,
                                  &test_error));
    ASSERT_OK(storage_create(&disk, &files.items[0], slice_of("x"), &test_error));
    table_metadata now = {.properties = announced};
    peers_wait(15 * MINUTE - 1);
    ASSERT_FAILS(notice_check(table.metadata, &now, &disk, &files, &test_error), ERR_CONFLICT, "");
    peers_wait(1);
    ASSERT_OK(notice_check(table.metadata, &now, &disk, &files, &test_error));
}
