/* The read-only part of the Iceberg REST protocol, for a DataLakeCatalog database. The client's
 * `warehouse` names one of our catalogs, and comes back as the prefix of its later requests.
 * Loading a table pins it, and points ClickHouse at the S3 routes. Listings show only sql.tables.
 */
#include "gateway/routes.h"

#include "base/url.h"
#include "gateway/derive/table_json.h"

enum {
    MOST_REPLY_BYTES = 64 * 1024 * 1024,
    MOST_NAMESPACE_LEVELS = 32
};

typedef struct {
    gateway *self;
    arena *scope;
    catalog *from;
    deadline due;
    buf body;
} rest_call;

/* ClickHouse cuts a table's name at its dots, also those in a ref, and joins the levels with either
 * a dot or the protocol's separator. */
static status split_levels(arena *scope, slice text, text_list *levels, error *err) {
    for (size_t start = 0, at = 0; text.size > 0 && at <= text.size; at++) {
        if (at < text.size && text.data[at] != '.' && text.data[at] != '\x1f')
            continue;
        if (at == start || levels->count == MOST_NAMESPACE_LEVELS)
            return FAIL(err, ERR_INVALID, "a name has an empty part, or too many");
        const char *level = slice_copy(scope, (slice){text.data + start, at - start});
        TRY_ALLOC(level && text_list_add(scope, levels, level), err);
        start = at + 1;
    }
    return OK;
}

static status parse_table(const rest_call *call, const char *space, const char *name,
                          table_ref *out, error *err) {
    char *whole = text_format(call->scope, "%s.%s", space, name);
    TRY_ALLOC(whole, err);
    char *at = strchrnul(whole, '@');
    for (char *separator = at; (separator = strchr(separator, '\x1f'));)
        *separator = '.';
    const char *with_ref = text_format(call->scope, "n.t%s", at);
    TRY_ALLOC(with_ref, err);
    TRY(table_ref_parse(call->scope, slice_of(with_ref), out, err));
    out->catalog = catalog_name(call->from);
    out->id = (table_id){0};
    TRY(split_levels(call->scope, (slice){whole, (size_t)(at - whole)}, &out->id.levels, err));
    if (out->id.levels.count < 2)
        return FAIL(err, ERR_INVALID, "a table's name needs a namespace");
    out->id.name = out->id.levels.items[--out->id.levels.count];
    return OK;
}

static status load_table(rest_call *call, const char *space, const char *name, error *err) {
    table_ref ref;
    const pin *made = NULL;
    const resolved_table *table = NULL;
    shown_table shown;
    TRY(parse_table(call, space, name, &ref, err));
    TRY(views_pin(call->self->views, call->scope, &ref, &made, &table, err));
    TRY_IN(shown_table_make(call->scope, made, table->metadata, &shown, err), err, "%s",
           table->name);
    views_expect(call->self->views, made, &shown);
    return table_json_load_result(call->scope, made, &shown, &call->body, err);
}

/* A name with a dot or an @ would come back as that of another namespace, table or ref. */
static bool can_be_listed(const char *name) {
    return !strpbrk(name, ".@\x1f");
}

/* Whether sql.tables may cover a table in that namespace or below it. */
static status may_hold_tables(const rest_call *call, const table_id *space, bool *may, error *err) {
    const char *patterns = pairs_text(catalog_settings(call->from), "sql.tables", "");
    TRY(table_id_matches(patterns, &(table_id){space->levels, ""}, may, err));
    const char *name = table_id_text(call->scope, space);
    const char *start = name ? text_format(call->scope, "%s.", name) : NULL;
    TRY_ALLOC(start, err);
    /* Loose on purpose: a namespace that shows up empty does no harm, and a hidden one would. */
    *may |= strstr(patterns, start) || strchr(patterns, '`') || strchr(start, '`');
    return OK;
}

static status list_namespaces(rest_call *call, const char *parent_text, error *err) {
    table_id parent = {0};
    table_id_list found = {0};
    TRY(split_levels(call->scope, slice_of(parent_text), &parent.levels, err));
    TRY(catalog_list_namespaces(call->scope, call->from, &parent, call->due, &found, err));
    json_writer to = {.out = &call->body};
    json_begin_object(&to, NULL);
    json_begin_array(&to, "namespaces");
    for (size_t i = 0; i < found.count; i++) {
        bool shown = false;
        TRY(may_hold_tables(call, &found.items[i], &shown, err));
        /* A catalog that ignores `parent` would send ClickHouse round in circles. */
        const text_list *levels = &found.items[i].levels;
        if (shown && levels->count == parent.levels.count + 1 &&
            can_be_listed(levels->items[parent.levels.count]))
            json_put_texts(&to, NULL, levels);
    }
    json_end_array(&to);
    json_end_object(&to);
    return OK;
}

static status list_tables(rest_call *call, const char *space, error *err) {
    table_id parent = {0};
    table_id_list found = {0};
    const char *patterns = pairs_text(catalog_settings(call->from), "sql.tables", "");
    TRY(split_levels(call->scope, slice_of(space), &parent.levels, err));
    TRY(catalog_list_tables(call->scope, call->from, &parent, call->due, &found, err));
    json_writer to = {.out = &call->body};
    json_begin_object(&to, NULL);
    json_begin_array(&to, "identifiers");
    for (size_t i = 0; i < found.count; i++) {
        bool allowed = false;
        TRY(table_id_matches(patterns, &found.items[i], &allowed, err));
        if (!allowed || !can_be_listed(found.items[i].name))
            continue;
        json_begin_object(&to, NULL);
        json_put_texts(&to, "namespace", &found.items[i].levels);
        json_put_text(&to, "name", found.items[i].name);
        json_end_object(&to);
    }
    json_end_array(&to);
    json_end_object(&to);
    return OK;
}

static status describe_catalog(rest_call *call, const char *warehouse, error *err) {
    TRY(client_catalog(call->self->client, warehouse, &call->from, err));
    buf prefix = buf_make(call->scope, MIB);
    url_encode(&prefix, slice_of(catalog_name(call->from)));
    TRY(buf_check(&prefix, "the catalog's name", err));
    json_writer to = {.out = &call->body};
    json_begin_object(&to, NULL);
    json_put_raw(&to, "defaults", slice_of("{}"));
    json_begin_object(&to, "overrides");
    json_put_slice(&to, "prefix", buf_contents(&prefix));
    json_end_object(&to);
    json_end_object(&to);
    return OK;
}

static status dispatch(rest_call *call, const gateway_request *request, error *err) {
    text_list pieces = {0};
    TRY_ALLOC(text_split(call->scope, request->raw->path + strlen(REST_ROOT), '/', &pieces), err);
    const char **part = pieces.items;
    for (size_t i = 0; i < pieces.count; i++)
        TRY(request_decode(call->scope, slice_of(part[i]), false, &part[i], err));
    if (pieces.count == 1 && text_equal(part[0], "config"))
        return describe_catalog(call, pairs_get(&request->query, "warehouse"), err);
    bool in_namespaces = pieces.count >= 2 && text_equal(part[1], "namespaces");
    bool in_tables = (pieces.count == 4 || pieces.count == 5) && text_equal(part[3], "tables");
    if (!in_namespaces || (pieces.count > 2 && !in_tables))
        return FAIL(err, ERR_INVALID, "the gateway has no such route");
    TRY(client_catalog(call->self->client, part[0], &call->from, err));
    call->due = deadline_in(client_timeout_ms(call->self->client, call->from));
    if (!in_tables)
        return list_namespaces(call, pairs_get(&request->query, "parent"), err);
    return pieces.count == 4 ? list_tables(call, part[2], err)
                             : load_table(call, part[2], part[4], err);
}

status route_rest(gateway *self, arena *scope, const gateway_request *request, httpd_reply *reply,
                  error *err) {
    rest_call call = {.self = self, .scope = scope, .body = buf_make(scope, MOST_REPLY_BYTES)};
    TRY(dispatch(&call, request, err));
    return reply_with(scope, "application/json", &call.body, reply, err);
}
