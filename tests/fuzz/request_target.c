/* What anyone can send to the catalog server: "METHOD TARGET", headers, an empty line, a body.
 * Both principals are read-only; commit_request takes what a writer sends. */
#include "offline.h"
#include "targets.h"

#include "server/server.h"

#define STATIC_TOKEN "static-token"
#define CLIENT_SECRET "client-secret"

static status get_row(catalog_store *store, arena *scope, row_key key, const char **value,
                      error *err) {
    (void)store, (void)scope, (void)err;
    *value = text_equal(key.name, "token-key") ? "key" : NULL;
    return OK;
}

static status list_rows(catalog_store *store, arena *scope, row_key after, const char *prefix,
                        int64_t limit, row_list *rows, error *err) {
    (void)store;
    REQUIRE(limit > 1 && utf8_valid(slice_of(after.name)));
    TRY(row_list_add(scope, rows, after.folder, "a b", prefix, err));
    return row_list_add(scope, rows, after.folder, "c", prefix, err);
}

static status apply_rows(catalog_store *store, const row_change *changes, size_t count,
                         error *err) {
    (void)store;
    REQUIRE(count == 1 && text_equal(changes->key.name, "token-key"));
    return OK;
}

static void check_log_line(void *context, slice line) {
    (void)context;
    SCRATCH(scope);
    error failure = {0}, *err = &failure;
    json *entry = NULL;
    REQUIRE(memchr(line.data, '\n', line.size) == line.data + line.size - 1);
    REQUIRE(json_parse(&scope, line, &entry, err) == OK);
}

static status open_server(arena *scope, server **out, error *err) {
    static catalog_store store = {.get = get_row, .list = list_rows, .apply = apply_rows};
    digest token, secret;
    TRY_ALLOC(sha256(slice_of(STATIC_TOKEN), &token) && sha256(slice_of(CLIENT_SECRET), &secret),
              err);
    const char *people =
        text_format(scope, "token ann read-only sha256:%s\nclient bob read-only sha256:%s",
                    digest_hex(&token).text, digest_hex(&secret).text);
    server_settings settings = server_defaults();
    settings.store = &store;
    settings.log = check_log_line;
    TRY(principals_parse(scope, slice_of(people), &settings.principals, err));
    return server_open(scope, &settings, out, err);
}

/* Gives the status, and the body if it is JSON. */
static int ask(arena *scope, server *catalog, const server_request *request, json **body,
               error *err) {
    server_reply reply;
    server_handle(catalog, scope, request, &reply);
    buf text = buf_make(scope, MIB);
    for (size_t i = 0; i < reply.part_count; i++)
        buf_slice(&text, reply.parts[i]);
    if (text_equal(reply.content_type, "application/json"))
        REQUIRE(json_parse(scope, buf_contents(&text), body, err) == OK);
    return reply.code;
}

/* The clock stands still, so the server issues no other token than `*issued`. */
static server *sample_server(const char **issued, error *err) {
    static const char form[128 + BUF_PADDING] =
        "grant_type=client_credentials&client_id=bob&client_secret=" CLIENT_SECRET;
    static arena scope;
    static server *catalog;
    static json *login;
    if (!catalog) {
        server_request request = {"POST", "/v1/oauth/tokens", .body = slice_of(form)};
        REQUIRE(open_server(&scope, &catalog, err) == OK);
        REQUIRE(ask(&scope, catalog, &request, &login, err) == 200);
    }
    *issued = json_text(json_get(login, "access_token"));
    return catalog;
}

static status read_request(arena *scope, slice input, server_request *out, error *err) {
    slice line = take_until(&input, '\n');
    out->method = slice_copy(scope, take_until(&line, ' '));
    out->path = slice_copy(scope, take_until(&line, '?'));
    out->query = line.size ? slice_copy(scope, line) : NULL;
    TRY_ALLOC(out->method && out->path, err);
    while ((line = take_until(&input, '\n')).size) {
        const char *name = slice_copy(scope, take_until(&line, ':'));
        TRY_ALLOC(pairs_add(scope, &out->headers, name, slice_copy(scope, slice_trim(line))), err);
    }
    out->body = input.size ? input : buf_contents(&(buf){0});
    return OK;
}

status fuzz_request(arena *scope, slice input, error *err) {
    go_offline((slice){0}, (slice){0});
    const char *issued = NULL;
    server *catalog = sample_server(&issued, err);
    server_request request = {0};
    json *body = NULL;
    TRY(read_request(scope, input, &request, err));
    int code = ask(scope, catalog, &request, &body, err);
    REQUIRE(code < 500);

    const char *shown = pairs_get_any_case(&request.headers, "Authorization");
    bool known = shown && (text_ends_with(shown, STATIC_TOKEN) || text_ends_with(shown, issued));
    bool is_public = text_starts_with(request.path, "/v1/oauth/tokens") ||
                     text_starts_with(request.path, "/health") ||
                     text_starts_with(request.path, "/ready");
    REQUIRE(known || is_public || code == 401);
    REQUIRE(known || server_body_limit(catalog, &request) == SERVER_MOST_ANONYMOUS_BODY_BYTES);
    return code < 400 ? OK : FAIL(err, ERR_INVALID, "HTTP %d", code);
}
