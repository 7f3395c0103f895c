/* Limits on what a client sends and keeps. */
#include "auth/sigv4.h"
#include "base/cache.h"
#include "commit/journal.h"
#include "commit/request.h"
#include "peers.h"

static size_t url_size;

static const char *measure_url(const http_request *request, int *code) {
    *code = 200;
    url_size = strlen(request->url);
    return NULL;
}

static status send_to_catalog(size_t padding) {
    catalog *to = NULL;
    table_ref table = orders_ref();
    ASSERT_OK(client_catalog(peers_start((peer_script){.answer = measure_url}, ""), NULL, &to,
                             &test_error));
    catalog_request request = {.method = "GET",
                               .route = ROUTE_TABLE,
                               .id = &table.id,
                               .query = padded("q=", 'x', 2 + padding).data,
                               .due = deadline_in(1000)};
    return catalog_send(&test_scope, to, &request, &(http_response){0}, &test_error);
}

static status send_to_clickhouse(size_t padding) {
    clickhouse_server server = {.name = "c", .url = PEER_URL, .user = "", .password = ""};
    clickhouse_query query = {.sql = "SELECT 1", .id = times("x", 1 + padding), .timeout_ms = 1000};
    peers_start((peer_script){.answer = measure_url}, "");
    return clickhouse_run(&test_scope, &server, &query, NULL, &test_error);
}

static status token_bytes(size_t size) {
    credentials keys = {.access_key = "a", .secret_key = "b", .session_token = times("x", size)};
    return sigv4_sign(&test_scope, &keys, "r", "s3",
                      &(http_request){.method = "GET", .url = PEER_URL "/b/k"}, &test_error);
}

Test(quick, urls) {
    ASSERT_OK(send_to_catalog(0));
    size_t room = MIB - url_size;
    ASSERT_LIMIT(send_to_catalog, room, ERR_LIMIT, "the URL");
    ASSERT_OK(send_to_clickhouse(0));
    room = 64 * KIB - url_size;
    ASSERT_LIMIT(send_to_clickhouse, room, ERR_LIMIT, "the URL");
    ASSERT_OK(token_bytes(MIB - KIB));
    ASSERT_FAILS(token_bytes(MIB), ERR_LIMIT, "size limit");
}

static status request_bytes(size_t size) {
    const char *body = NULL;
    json *text = json_new_raw(&test_scope, padded("{}", ' ', size));
    return request_text(&test_scope, text, &body, &test_error);
}

Test(quick, commit_request) {
    ASSERT_LIMIT(request_bytes, 64 * MIB, ERR_LIMIT, "the request");
}

static status journal_record(size_t request_size) {
    journal_slot slot;
    commit_attempt attempt = {.table = "t",
                              .table_uuid = "u",
                              .branch = "main",
                              .request = padded("", 'x', request_size).data};
    ASSERT_OK(journal_acquire(&test_scope, test_folder(), &slot, &test_error));
    return journal_begin(&slot, &attempt, &test_error);
}

Test(heavy, journal_record) {
    ASSERT_OK(journal_record(JOURNAL_MOST_BYTES - KIB));
    arena_free(&test_scope);
    ASSERT_FAILS(journal_record(JOURNAL_MOST_BYTES), ERR_LIMIT, "the journal record");
}

static void put(cache *store, const char *key, size_t size) {
    SCRATCH(holder);
    arena contents = {0};
    cr_assert(cache_put(store, slice_of(key), &contents, arena_alloc(&contents, size), &holder));
}

static bool holds(cache *store, const char *key) {
    SCRATCH(holder);
    return cache_get(store, slice_of(key), &holder);
}

Test(quick, caches) {
    client *from = peers_start((peer_script){0}, "");
    cache *const stores[] = {from->tables, from->manifests};
    for (size_t i = 0; i < COUNT_OF(stores); i++) {
        put(stores[i], "old", 64 * MIB);
        put(stores[i], "new", 63 * MIB);
        cr_assert(holds(stores[i], "old") && holds(stores[i], "new"));
        put(stores[i], "one more", MIB);
        cr_assert(!holds(stores[i], "old") && holds(stores[i], "new"));
    }
}
