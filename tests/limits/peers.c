#include "peers.h"

#include "api/open.h"
#include "base/map.h"
#include "base/os.h"
#include "iceberg/manifest/manifest.h"

static os_interface rigged;
static peer_script playing;
static map served;
static int64_t now_us = 1000000;

static int64_t monotonic_us(void) {
    return now_us;
}

static int64_t wall_ms(void) {
    return INT64_C(1700000000000) + now_us / 1000;
}

static void sleep_us(int64_t duration) {
    now_us += duration;
}

void peers_wait(int64_t duration_ms) {
    sleep_us(duration_ms * 1000);
}

void peers_delay(const char *slow, int64_t slow_ms) {
    playing.slow = slow;
    playing.slow_ms = slow_ms;
}

void peers_serve(const char *name, slice contents) {
    slice *kept = NEW(&test_scope, slice);
    *kept = contents;
    map_insert(&test_scope, &served, slice_of(name))->value = kept;
}

static int sync_nothing(int file) {
    (void)file;
    return 0;
}

table_ref orders_ref(void) {
    table_ref table;
    ASSERT_OK(table_ref_parse(&test_scope, slice_of("shop.orders"), &table, &test_error));
    return table;
}

const char *orders_reply(size_t version, const char *list) {
    buf text = buf_make(&test_scope, MIB);
    json_write(
        &text,
        test_json(TEXT(
            "{'metadata-location':'s3://b/t/metadata/"
            "%zu.metadata.json','metadata':{'format-version':2,"
            "'table-uuid':'11111111-1111-1111-1111-111111111111','location':'s3://b/t',"
            "'last-sequence-number':%zu,'last-updated-ms':1,'partition-spec':[],"
            "'schema':{'type':'struct','fields':[{'id':1,'name':'c','required':false,'type':'long'}"
            "]},"
            "'properties':{'gc.enabled':'true'},'current-snapshot-id':%zu,'snapshots':[{'snapshot-"
            "id':%zu,"
            "'sequence-number':%zu,'timestamp-ms':1,'manifest-list':'s3://b/t/metadata/%s'}]}}",
            version, version, version, version, version, list)));
    return text.data;
}

const char *peers_set_properties(const http_request *request, int *code) {
    if (!text_equal(request->method, "POST"))
        return NULL;
    json *body = NULL, *reply = test_json(orders_reply(1, "list.avro"));
    ASSERT_OK(json_parse(&test_scope, request->body, &body, &test_error));
    json_set(json_get(reply, "metadata"), "properties",
             json_clone(&test_scope, json_get(json_first(json_get(body, "updates")), "updates")));
    buf text = buf_make(&test_scope, MIB);
    json_write(&text, reply);
    *code = 200;
    return text.data;
}

static slice usual_reply(const http_request *request) {
    slice list;
    const char *url = request->url;
    const char *name = strrchr(url, '/') + 1;
    const map_entry *known = map_find(&served, (slice){name, strcspn(name, "?")});
    if (known)
        return *(const slice *)known->value;
    if (strstr(url, "/v1/config"))
        return slice_of("{\"defaults\":{},\"overrides\":{}}");
    if (strstr(url, "/tables/orders"))
        return slice_of(orders_reply(1, "list.avro"));
    if (strstr(url, "/v1/"))
        return slice_of("{\"namespaces\":[],\"identifiers\":[]}");
    if (strstr(url, "list-type"))
        return slice_of("<ListBucketResult><IsTruncated>false</IsTruncated></ListBucketResult>");
    if (!text_ends_with(url, ".avro"))
        return slice_of("");
    ASSERT_OK(manifest_list_write(&test_scope, &(manifest_list_header){2, 1, ABSENT, 1, ABSENT},
                                  &(manifest_list){0}, &list, &(int64_t){0}, &test_error));
    return list;
}

static bool is_slow(const http_request *request) {
    return playing.slow && (strstr(TEXT("%s %s", request->method, request->url), playing.slow) ||
                            (request->body.size && strstr(request->body.data, playing.slow)));
}

static status exchange(arena *scope, const http_request *request, http_response *response,
                       error *err) {
    *response = (http_response){.code = 200, .sent = true};
    if (is_slow(request)) {
        int64_t left_ms = deadline_left_ms(request->due);
        playing.slow = NULL;
        peers_wait(playing.slow_ms < left_ms ? playing.slow_ms : left_ms);
        if (playing.slow_ms > left_ms)
            return FAIL(err, ERR_TIMEOUT, "the peer was too slow");
    }
    const char *scripted = playing.answer ? playing.answer(request, &response->code) : NULL;
    buf body = buf_make(scope, request->reply_limit);
    slice reply = scripted ? slice_of(scripted) : usual_reply(request);
    if (text_equal(request->method, "HEAD"))
        cr_assert(pairs_add(scope, &response->headers, "Content-Length", TEXT("%zu", reply.size)));
    else
        buf_slice(&body, reply);
    response->body = buf_contents(&body);
    return buf_check(&body, "the reply", err);
}

client *peers_start(peer_script script, const char *more) {
    playing = script;
    served = (map){0};
    rigged = os_native;
    rigged.monotonic_us = monotonic_us;
    rigged.wall_ms = wall_ms;
    rigged.sleep_us = sleep_us;
    rigged.sync = sync_nothing;
    rigged.http = exchange;
    rigged.threads = false;
    os = &rigged;
    client *opened = NULL;
    const char *text = TEXT("[icefence]\nstate-dir = %s\n[clickhouse.default]\nurl = " PEER_URL "\n"
                            "[catalog.default]\nuri = " PEER_URL "\ns3.endpoint = " PEER_URL "\n"
                            "s3.access-key-id = a\ns3.secret-access-key = b\nverify = %s\n%s",
                            test_folder(), script.verifies ? "storage" : "catalog", more);
    ASSERT_OK(client_open_text(&test_scope, text, &opened, &test_error));
    return opened;
}

static void report_nothing(const follow_job *job, bool is_failure, const char *line) {
    (void)job, (void)is_failure, (void)line;
}

status peers_job(peer_script script, const char *keys, follow_job **job) {
    static follow_options options = {.report = report_nothing};
    follow_jobs jobs;
    client *from = peers_start(script, TEXT("[job.j]\n%s", keys));
    TRY(follow_jobs_of(&test_scope, from, &(text_list){0}, &options, &jobs, &test_error));
    *job = jobs.items[0];
    return OK;
}
