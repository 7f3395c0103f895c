/* Builds the URL and headers of each REST route that the client uses, and follows paged listings.
 * Names come from users, so each is encoded, and refused if a server would read it as another name.
 */
#include "rest/internal.h"

#include "base/map.h"
#include "base/url.h"
#include "rest/vending.h"

#include <strings.h>

enum {
    MOST_PAGES = 100000
};

static const size_t longest_url = MIB;

static status decode_separator(arena *scope, const catalog_config *served, const char **separator,
                               error *err) {
    buf decoded = buf_make(scope, longest_url);
    bool valid = url_decode(&decoded, slice_of(served->separator), false);
    TRY(buf_finish(&decoded, "the separator", separator, err));
    if (!valid || !**separator)
        return FAIL(err, ERR_MALFORMED, "the namespace separator is malformed");
    return OK;
}

/* A server or proxy would read dots as a step in the path, however they and the slashes around them
 * are encoded, and answer for a table that sql.tables does not allow. */
static status check_segment(const char *name, error *err) {
    for (const char *piece = name; *piece; piece += strspn(piece, "/\\")) {
        size_t dots = strspn(piece, ".");
        if ((dots == 1 || dots == 2) && dots == strcspn(piece, "/\\;"))
            return FAIL(err, ERR_INVALID, "the name '%s' cannot be sent to a REST catalog", name);
        piece += strcspn(piece, "/\\");
    }
    return OK;
}

static status write_namespace(buf *url, const catalog *to, const catalog_config *served,
                              const table_id *id, error *err) {
    const char *separator = NULL;
    TRY(decode_separator(url->scope, served, &separator, err));
    for (size_t i = 0; i < id->levels.count; i++) {
        const char *level = id->levels.items[i];
        TRY(check_segment(level, err));
        /* The catalog would split it, and answer for another namespace. */
        if (strstr(level, separator) || strchr(level, '\x1f'))
            return FAIL(err, ERR_INVALID,
                        "the namespace level '%s' contains the separator that catalog '%s' puts "
                        "between levels (%s), so it cannot be named there",
                        level, to->name, served->separator);
        buf_text(url, i ? served->separator : "");
        url_encode(url, slice_of(level));
    }
    return OK;
}

static status build_url(arena *scope, const catalog *to, const catalog_config *served,
                        const catalog_request *request, const char **text, error *err) {
    buf url = buf_make(scope, longest_url);
    buf_text(&url, served->base_url);
    buf_text(&url, "/namespaces");
    if (request->route >= ROUTE_NAMESPACE) {
        buf_char(&url, '/');
        TRY(write_namespace(&url, to, served, request->id, err));
    }
    if (request->route >= ROUTE_TABLES)
        buf_text(&url, request->route == ROUTE_NAMED_VIEW ? "/views" : "/tables");
    if (request->route >= ROUTE_TABLE) {
        TRY(check_segment(request->id->name, err));
        buf_char(&url, '/');
        url_encode(&url, slice_of(request->id->name));
    }
    if (request->query) {
        buf_char(&url, '?');
        buf_text(&url, request->query);
    }
    return buf_finish(&url, "the URL", text, err);
}

/* BigLake refuses any request without the header, even a commit. But elsewhere it makes a load need
 * more rights, so one that reads no file has it only if the config insists. */
static bool asks_for_keys(const catalog *to, const catalog_request *request) {
    bool only_looks =
        request->route == ROUTE_TABLE && !request->body.size && !request->wants_storage_keys;
    return vending_is_requested(to) &&
           (!only_looks || pairs_bool(to->settings, "vended-credentials", false));
}

static bool add_headers(arena *scope, const catalog *to, const catalog_request *request,
                        pairs *headers) {
    return pairs_add(scope, headers, "Accept", "application/json") &&
           /* A catalog that compresses its reply despite this header is still understood. */
           (to->compresses || pairs_add(scope, headers, "Accept-Encoding", "identity")) &&
           (!request->body.size || pairs_add(scope, headers, "Content-Type", "application/json")) &&
           (!request->etag || pairs_add(scope, headers, "If-None-Match", request->etag)) &&
           (!request->idempotency_key ||
            pairs_add(scope, headers, "Idempotency-Key", request->idempotency_key)) &&
           (!asks_for_keys(to, request) ||
            pairs_add(scope, headers, "X-Iceberg-Access-Delegation", "vended-credentials")) &&
           /* R2: no proxy may answer from its cache without asking the catalog. */
           pairs_add(scope, headers, "Cache-Control", "no-cache");
}

static status send_as(arena *scope, catalog *to, const catalog_request *request,
                      const char *table_token, http_response *response, error *err) {
    SCRATCH(work);
    *response = (http_response){0};
    const catalog_config *served = NULL;
    TRY(catalog_get_config(&work, to, request->due, &served, err));
    http_request plain = {.method = request->method,
                          .body = request->body,
                          .reply_limit = to->reply_limit,
                          .due = request->due,
                          .tls = to->tls,
                          .accept_compressed = true,
                          .repeatable = request->repeatable || text_equal(request->method, "GET") ||
                                        text_equal(request->method, "HEAD")};
    TRY(build_url(&work, to, served, request, &plain.url, err));
    TRY_ALLOC(add_headers(&work, to, request, &plain.headers), err);
    status result =
        send_authenticated(scope, to, &served->properties, table_token, &plain, response, err);
    /* The prefix, address or token that the catalog gave may be what has gone stale. */
    bool missing = response->code == 404 && request->route != ROUTE_NAMED_VIEW;
    if (result == ERR_UNAVAILABLE || (result == OK && (missing || response->code == 401)))
        forget_config(to);
    bool brings_table = request->route == (request->body.size ? ROUTE_TABLES : ROUTE_TABLE);
    if (result == OK && response->code == 200 && brings_table)
        return table_token_note(to, request->id, response->body, err);
    return result;
}

/* A catalog may quote the token that it refuses. */
static status hide_in_body(arena *scope, const char *token, http_response *response, error *err) {
    char *text = slice_copy(scope, response->body);
    TRY_ALLOC(text, err);
    size_t size = strlen(token);
    for (char *found = text; (found = strstr(found, token)); found += size)
        memset(found, '*', size);
    response->body = slice_of(text);
    return OK;
}

static status send_commit(arena *scope, catalog *to, const catalog_request *request,
                          bool renews_token, http_response *response, error *err) {
    SCRATCH(work);
    const char *token = NULL;
    TRY(table_token_get(&work, to, request->id, &token, err));
    if (!token || renews_token) {
        catalog_request load = {.method = "GET",
                                .route = ROUTE_TABLE,
                                .id = request->id,
                                .query = "snapshots=refs",
                                .wants_storage_keys = true,
                                .due = request->due};
        TRY(send_as(&work, to, &load, NULL, &(http_response){0}, err));
        TRY(table_token_get(&work, to, request->id, &token, err));
    }
    token = token && *token ? token : NULL;
    TRY(send_as(scope, to, request, token, response, err));
    return token && response->code != 200 ? hide_in_body(scope, token, response, err) : OK;
}

status catalog_send(arena *scope, catalog *to, const catalog_request *request,
                    http_response *response, error *err) {
    *response = (http_response){0};
    if (!to->gives_table_tokens || request->route != ROUTE_TABLE || !request->body.size)
        return send_as(scope, to, request, NULL, response, err);
    TRY(send_commit(scope, to, request, false, response, err));
    if (response->code != 401 && response->code != 419)
        return OK;
    status result = send_commit(scope, to, request, true, response, err);
    response->sent = true; /* a proxy may have repeated the first try */
    return result;
}

bool catalog_is_view(catalog *from, const table_id *id, deadline due) {
    SCRATCH(scope);
    error ignored;
    const catalog_config *served = NULL;
    catalog_request get = {.method = "GET", .route = ROUTE_NAMED_VIEW, .id = id, .due = due};
    http_response response;
    json *body = NULL;
    return catalog_get_config(&scope, from, due, &served, &ignored) == OK && served->has_views &&
           catalog_send(&scope, from, &get, &response, &ignored) == OK && response.code == 200 &&
           json_parse(&scope, response.body, &body, &ignored) == OK &&
           json_get(json_get(body, "metadata"), "view-uuid");
}

static status read_identifier(arena *scope, const json *node, bool is_table, table_id *id,
                              error *err) {
    const json *levels = is_table ? json_get(node, "namespace") : node;
    if (is_table) {
        TRY(json_get_text(node, "name", JSON_REQUIRED, &id->name, err));
        TRY_ALLOC(id->name = text_copy(scope, id->name), err);
    }
    if (json_count(levels) == 0)
        return FAIL(err, ERR_MALFORMED, "an entry has no namespace");
    JSON_EACH (level, levels) {
        if (!json_text(level))
            return FAIL(err, ERR_MALFORMED, "a namespace level is not text");
        TRY_ALLOC(text_list_add(scope, &id->levels, text_copy(scope, json_text(level))), err);
    }
    return OK;
}

static status read_page(arena *scope, slice text, bool of_tables, table_id_list *out,
                        const char **token, error *err) {
    SCRATCH(work);
    json *body = NULL, *entries = NULL;
    TRY(json_parse(&work, text, &body, err));
    TRY(json_get_array(body, of_tables ? "identifiers" : "namespaces", JSON_OPTIONAL, &entries,
                       err));
    JSON_EACH (entry, entries) {
        table_id *id = VECTOR_PUSH(scope, out);
        TRY_ALLOC(id, err);
        TRY(read_identifier(scope, entry, of_tables, id, err));
    }
    TRY_ALLOC(*token = text_copy(scope, json_text(json_get(body, "next-page-token"))), err);
    return OK;
}

static status build_list_query(arena *scope, catalog *from, const catalog_request *request,
                               const char *token, const char **text, error *err) {
    const catalog_config *served = NULL;
    TRY(catalog_get_config(scope, from, request->due, &served, err));
    buf query = buf_make(scope, longest_url);
    if (request->route == ROUTE_NAMESPACES && request->id->levels.count > 0) {
        buf_text(&query, "parent=");
        TRY(write_namespace(&query, from, served, request->id, err));
    }
    url_add_parameter(&query, "pageToken", token);
    if (pairs_int(&served->properties, "rest-page-size", 0) > 0)
        url_add_parameter(&query, "pageSize", pairs_get(&served->properties, "rest-page-size"));
    return buf_finish(&query, "the URL", text, err);
}

static status list(arena *scope, catalog *from, catalog_request request, table_id_list *out,
                   error *err) {
    map seen = {0};
    const char *token = "";
    *out = (table_id_list){0};
    do {
        if (map_find(&seen, slice_of(token)) || seen.entries.count == MOST_PAGES)
            return FAIL(err, ERR_MALFORMED,
                        "catalog '%s' repeats a page token, or its listing does not end",
                        from->name);
        TRY_ALLOC(map_insert(scope, &seen, slice_of(token)), err);
        SCRATCH(work);
        http_response response;
        TRY(build_list_query(&work, from, &request, token, &request.query, err));
        TRY(catalog_send(&work, from, &request, &response, err));
        if (response.code != 200)
            return catalog_explain(from, &response, err);
        TRY_IN(read_page(scope, response.body, request.route == ROUTE_TABLES, out, &token, err),
               err, "a listing of catalog '%s'", from->name);
    } while (*token);
    return OK;
}

status catalog_list_namespaces(arena *scope, catalog *from, const table_id *parent, deadline due,
                               table_id_list *out, error *err) {
    catalog_request request = {
        .method = "GET", .route = ROUTE_NAMESPACES, .id = parent, .due = due};
    return list(scope, from, request, out, err);
}

status catalog_list_tables(arena *scope, catalog *from, const table_id *parent, deadline due,
                           table_id_list *out, error *err) {
    catalog_request request = {.method = "GET", .route = ROUTE_TABLES, .id = parent, .due = due};
    return list(scope, from, request, out, err);
}
