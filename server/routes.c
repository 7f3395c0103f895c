/* The table that maps a method and a path to a handler, and the handlers of the routes about the
 * server itself, such as its config and its health. */
#include "server/routes.h"

#include "server/auth.h"
#include "server/handlers.h"
#include "server/idempotency.h"

/* We advertise no prefix, so that segment is never in a request. */
#define PREFIX "/{prefix}"
#define ROOT "/v1" PREFIX
#define NAMESPACE ROOT "/namespaces/{namespace}"
#define TABLE NAMESPACE "/tables/{table}"
#define VIEW NAMESPACE "/views/{view}"

enum {
    POSTS = ROUTE_WRITES | ROUTE_JSON
};

static handler handle_config, handle_health, handle_ready, handle_metrics, handle_unknown;

const route routes[] = {
    {"load-table", "GET", TABLE, handle_load, 0},
    {"commit", "POST", TABLE, handle_commit, POSTS},
    {"table-exists", "HEAD", TABLE, handle_exists, 0},
    {"drop-table", "DELETE", TABLE, handle_drop, ROUTE_WRITES},
    {"report-metrics", "POST", TABLE "/metrics", handle_report, ROUTE_JSON},
    {"list-tables", "GET", NAMESPACE "/tables", handle_list, 0},
    {"create-table", "POST", NAMESPACE "/tables", handle_create, POSTS},
    {"register-table", "POST", NAMESPACE "/register", handle_register, POSTS},
    {"rename-table", "POST", ROOT "/tables/rename", handle_rename, POSTS},
    {"transaction", "POST", ROOT "/transactions/commit", handle_transaction, POSTS},

    {"list-namespaces", "GET", ROOT "/namespaces", handle_list_namespaces, 0},
    {"create-namespace", "POST", ROOT "/namespaces", handle_create_namespace, POSTS},
    {"load-namespace", "GET", NAMESPACE, handle_load_namespace, 0},
    {"namespace-exists", "HEAD", NAMESPACE, handle_namespace_exists, 0},
    {"drop-namespace", "DELETE", NAMESPACE, handle_drop_namespace, ROUTE_WRITES},
    {"update-namespace", "POST", NAMESPACE "/properties", handle_namespace_properties, POSTS},

    {"load-view", "GET", VIEW, handle_load, ROUTE_VIEW},
    {"commit-view", "POST", VIEW, handle_commit, ROUTE_VIEW | POSTS},
    {"view-exists", "HEAD", VIEW, handle_exists, ROUTE_VIEW},
    {"drop-view", "DELETE", VIEW, handle_drop, ROUTE_VIEW | ROUTE_WRITES},
    {"list-views", "GET", NAMESPACE "/views", handle_list, ROUTE_VIEW},
    {"create-view", "POST", NAMESPACE "/views", handle_create, ROUTE_VIEW | POSTS},
    {"register-view", "POST", NAMESPACE "/register-view", handle_register, ROUTE_VIEW | POSTS},
    {"rename-view", "POST", ROOT "/views/rename", handle_rename, ROUTE_VIEW | POSTS},

    {"config", "GET", "/v1/config", handle_config, 0},
    {"token", "POST", "/v1/oauth/tokens", handle_token, ROUTE_PUBLIC},
    {"health", "GET", "/health", handle_health, ROUTE_PUBLIC},
    {"ready", "GET", "/ready", handle_ready, ROUTE_PUBLIC},
    {"metrics", "GET", "/metrics", handle_metrics, 0},
    {"unknown", "", "", handle_unknown, 0},
};

const size_t route_count = COUNT_OF(routes);

_Static_assert(COUNT_OF(routes) <= METRICS_MOST_ROUTES, "every route needs its counters");

typedef struct {
    slice items[2];
    size_t count;
} path_names;

static bool match(const char *pattern, const char *path, path_names *names) {
    names->count = 0;
    while (*pattern) {
        if (*pattern == '/' && pattern[1] == '{' && text_starts_with(pattern, PREFIX)) {
            pattern += strlen(PREFIX);
        } else if (*pattern == '{') {
            size_t size = strcspn(path, "/");
            if (size == 0)
                return false;
            names->items[names->count++] = (slice){path, size};
            path += size;
            pattern += strcspn(pattern, "/");
        } else if (*pattern++ != *path++) {
            return false;
        }
    }
    return *path == '\0' || text_equal(path, "/");
}

const route *route_find(const server_request *request) {
    const route *candidate = routes;
    path_names names;
    while (candidate->run != handle_unknown && !(text_equal(candidate->method, request->method) &&
                                                 match(candidate->path, request->path, &names)))
        candidate++;
    return candidate;
}

status route_read_names(const route *found, call *c, error *err) {
    path_names names = {0};
    const char *text = NULL;
    if (!match(found->path, c->request->path, &names) || names.count == 0)
        return OK;
    TRY(percent_decode(c->scope, names.items[0], &text, err));
    TRY(namespace_from_path(c->scope, text, &c->space, err));
    if (names.count == 1)
        return OK;
    TRY(percent_decode(c->scope, names.items[1], &text, err));
    return object_in(c->scope, &c->space, text, &c->object, err);
}

static status handle_unknown(call *c, error *err) {
    const server_request *request = c->request;
    path_names names;
    for (size_t i = 0; i + 1 < route_count; i++)
        if (match(routes[i].path, request->path, &names))
            return REFUSE(c, err, 405, "UnsupportedOperationException", "%s does not take %s",
                          request->path, request->method);
    return REFUSE(c, err, 404, "NoSuchRouteException", "there is no route %s", request->path);
}

static status handle_config(call *c, error *err) {
    const json *defaults = json_from_pairs(c->scope, &c->server->settings.client_properties);
    TRY_ALLOC(defaults, err);
    buf out = buf_make(c->scope, MOST_REPLY_BYTES);
    json_writer to = {.out = &out};
    json_begin_object(&to, NULL);
    json_put_node(&to, "defaults", defaults);
    json_put_raw(&to, "overrides", slice_of("{}"));
    json_put_text(&to, "idempotency-key-lifetime", IDEMPOTENCY_LIFETIME);
    json_begin_array(&to, "endpoints");
    for (size_t i = 0; i < route_count; i++) {
        if (!text_starts_with(routes[i].path, ROOT))
            continue;
        const char *endpoint = text_format(c->scope, "%s %s", routes[i].method, routes[i].path);
        TRY_ALLOC(endpoint, err);
        json_put_text(&to, NULL, endpoint);
    }
    json_end_array(&to);
    json_end_object(&to);
    return call_reply_json(c, &out, err);
}

static status handle_health(call *c, error *err) {
    buf out = buf_make(c->scope, KIB);
    buf_text(&out, "{\"status\":\"ok\"}");
    return call_reply_json(c, &out, err);
}

static status handle_ready(call *c, error *err) {
    const char *value = NULL;
    if (call_get(c, (row_key){"settings", "ready"}, &value, err) == OK)
        return handle_health(c, err);
    server_log(c->server, "ready", err->message); /* not for anonymous callers */
    return FAIL(err, ERR_UNAVAILABLE, "the store does not answer");
}

static status handle_metrics(call *c, error *err) {
    buf out = buf_make(c->scope, MOST_REPLY_BYTES);
    metrics_write(&out, &c->server->metrics);
    TRY(call_reply_json(c, &out, err));
    c->reply.content_type = "text/plain; version=0.0.4";
    return OK;
}
