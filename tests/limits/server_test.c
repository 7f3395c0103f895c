/* The catalog server's default times, and the size of its replies. */
#include "base/os.h"
#include "peers.h"
#include "server/program/http.h"

#include <sqlite3.h>
#include <sys/socket.h>
#include <unistd.h>

#define TABLES "/v1/namespaces/n/tables"
#define NEW_TABLE "{\"name\":\"t\",\"schema\":{\"type\":\"struct\",\"fields\":[]}}"
#define NEW_NAMESPACE "{\"namespace\":[\"n\"]}"

static server_options options;
static server *serving;
static server_reply reply;
static bool timeout_logged;

static void note_timeout(void *context, slice line) {
    (void)context;
    timeout_logged |= strstr(line.data, "too slow") != NULL;
}

static const char *keep_objects(const http_request *request, int *code) {
    *code = 200;
    if (text_equal(request->method, "PUT"))
        peers_serve(text_copy(&test_scope, strrchr(request->url, '/') + 1),
                    (slice){slice_copy(&test_scope, request->body), request->body.size});
    return NULL;
}

/* The defaults of the command line, with a warehouse in the peers' store. */
static server_settings *configure(void) {
    peers_start((peer_script){.answer = keep_objects}, "");
    char *words[] = {"",
                     "--listen",
                     "127.0.0.1:0",
                     "--warehouse",
                     "s3://b/t",
                     "--db",
                     TEXT("%s/db", test_folder())};
    ASSERT_OK(
        server_options_parse(&test_scope, COUNT_OF(words), words, "/", &options, &test_error));
    options.settings.log = note_timeout;
    options.settings.files.services[STORE_S3] = (object_store){.endpoint = PEER_URL};
    ASSERT_OK(sqlite_store_open(&test_scope, options.db, &options.settings.store, &test_error));
    return &options.settings;
}

static void start(const server_settings *settings) {
    ASSERT_OK(server_open(&test_scope, settings, &serving, &test_error));
}

static int ask(server_request request, const char *body) {
    request.body = padded(body, ' ', strlen(body));
    server_handle(serving, &test_scope, &request, &reply);
    return reply.code;
}

static int post(const char *path, const char *body) {
    return ask((server_request){.method = "POST", .path = path}, body);
}

static bool says(const char *words) {
    return reply.part_count > 0 && strstr(reply.parts[0].data, words);
}

static int create_table(int64_t ms) {
    start(configure());
    cr_assert_eq(post("/v1/namespaces", NEW_NAMESPACE), 200);
    peers_delay("PUT ", ms);
    return post(TABLES, NEW_TABLE);
}

/* The table is dropped in any case. */
static bool is_purged(int64_t ms) {
    cr_assert_eq(create_table(0), 200);
    peers_delay("DELETE ", ms);
    timeout_logged = false;
    server_request drop = {.method = "DELETE", .path = TABLES "/t", .query = "purgeRequested=true"};
    cr_assert_eq(ask(drop, ""), 204);
    return !timeout_logged;
}

Test(quick, server_storage_deadlines) {
    cr_assert_eq(create_table(30 * SECOND - 1), 200);
    cr_assert(create_table(30 * SECOND + 1) == 500 && says("too slow"));
    cr_assert(is_purged(30 * SECOND - 1));
    cr_assert_not(is_purged(30 * SECOND + 1));
}

static sqlite3 *rival;
static int64_t locked_for_us;

static int sleep_until_unlocked(sqlite3_vfs *system, int duration_us) {
    (void)system;
    locked_for_us -= duration_us;
    if (locked_for_us <= 0)
        sqlite3_exec(rival, "ROLLBACK", NULL, NULL, NULL);
    return duration_us;
}

static int write_while_locked(int64_t ms) {
    start(configure());
    locked_for_us = ms * 1000;
    cr_assert_eq(sqlite3_open(options.db, &rival), SQLITE_OK);
    cr_assert_eq(sqlite3_exec(rival, "BEGIN IMMEDIATE", NULL, NULL, NULL), SQLITE_OK);
    post("/v1/namespaces", NEW_NAMESPACE);
    sqlite3_close(rival);
    return reply.code;
}

Test(quick, sqlite_deadline) {
    sqlite3_vfs_find(NULL)->xSleep = sleep_until_unlocked;
    cr_assert_eq(write_while_locked(20 * SECOND - 1), 200);
    cr_assert(write_while_locked(20 * SECOND + 1) == 500 && says("locked"));
}

Test(quick, token_life) {
    server_settings *settings = configure();
    const char *file = TEXT("%s/credentials", test_folder()), *secret = NULL;
    ASSERT_OK(principals_add(&test_scope, file, "client", "c", "read-only", &secret, &test_error));
    ASSERT_OK(principals_load(&test_scope, file, &settings->principals, &test_error));
    start(settings);
    const char *form = TEXT("grant_type=client_credentials&client_id=c&client_secret=%s", secret);
    cr_assert_eq(post("/v1/oauth/tokens", form), 200);
    const char *token = json_text(json_get(test_json(reply.parts[0].data), "access_token"));
    server_request listing = {.method = "GET", .path = "/v1/namespaces"};
    cr_assert(pairs_add(&test_scope, &listing.headers, "Authorization", TEXT("Bearer %s", token)));
    peers_wait(HOUR - 1);
    cr_assert_eq(ask(listing, ""), 200);
    peers_wait(2);
    cr_assert_eq(ask(listing, ""), 401);
}

static int connection;
static deadline body_due;
static bool answered;

static bool exchange(const char *text, const char *expected) {
    char got[KIB] = "";
    return send(connection, text, strlen(text), MSG_NOSIGNAL) > 0 &&
           recv(connection, got, sizeof got - 1, 0) > 0 && text_starts_with(got, expected);
}

static void sleep_then_send_body(int64_t duration_us) {
    peers_wait(duration_us / 1000);
    if (!answered && deadline_left_ms(body_due) == 0)
        answered = exchange(NEW_NAMESPACE, "HTTP/1.1 200");
}

/* Whether a request is answered whose body comes this long after the server began to stop. */
static bool is_drained(int64_t ms) {
    static os_interface waking;
    httpd *running = NULL;
    SCRATCH(listening);
    start(configure());
    waking = *os;
    waking.sleep_us = sleep_then_send_body;
    os = &waking;
    ASSERT_OK(server_listen(&listening, serving, &options, &running, &test_error));
    options.address.socket.v4.sin_port = htons((uint16_t)httpd_port(running));
    connection = socket(AF_INET, SOCK_STREAM, 0);
    cr_assert_eq(connect(connection, &options.address.socket.any, sizeof options.address.socket.v4),
                 0);
    cr_assert(exchange(TEXT("POST /v1/namespaces HTTP/1.1\r\nHost: 127.0.0.1\r\n"
                            "Expect: 100-continue\r\nContent-Length: %zu\r\n\r\n",
                            strlen(NEW_NAMESPACE)),
                       "HTTP/1.1 100"));
    answered = false;
    body_due = deadline_in(ms);
    arena_free(&listening);
    close(connection);
    return answered;
}

Test(quick, drain_deadline) {
    cr_assert(is_drained(30 * SECOND - 5));
    cr_assert_not(is_drained(30 * SECOND + 1));
}

static size_t listing_size;

/* Each name adds `[""],` and itself to the reply; the first takes up the remainder. */
static status list_names(catalog_store *store, arena *scope, row_key after, const char *prefix,
                         int64_t limit, row_list *rows, error *err) {
    (void)store, (void)prefix, (void)limit;
    size_t room = listing_size - strlen("{'namespaces':[]}") + strlen(",");
    const char *name = times("x", 195);
    TRY(row_list_add(scope, rows, after.folder, times("x", room % 200 - 5), "{}", err));
    while (rows->count <= room / 200)
        TRY(row_list_add(scope, rows, after.folder, name, "{}", err));
    return OK;
}

static int list_namespaces(size_t size) {
    arena_free(&test_scope);
    server_settings *settings = configure();
    settings->store->list = list_names;
    listing_size = size;
    start(settings);
    return ask((server_request){.method = "GET", .path = "/v1/namespaces"}, "");
}

Test(heavy, server_reply_bytes) {
    cr_assert(list_namespaces(256 * MIB) == 200 && reply.parts[0].size == 256 * MIB);
    cr_assert(list_namespaces(256 * MIB + 1) == 500 && says("size limit of 268435456"));
}
