/* The route behind iceberg_url: looks a table up, and answers with the URL of its pin. */
#include "gateway/routes.h"

static status current_url(gateway *self, arena *scope, const table_ref *ref, const char **url,
                          error *err) {
    const pin *made = NULL;
    const resolved_table *table = NULL;
    TRY(views_pin(self->views, scope, ref, &made, &table, err));
    TRY_ALLOC(*url = pin_url(scope, self->config.listen, made), err);
    return OK;
}

static status url_for_query(gateway *self, arena *scope, const query_identity *query,
                            const table_ref *ref, const char **url, error *err) {
    /* One spelling, so that shop.orders and default:shop.orders@main agree. */
    catalog *owner = NULL;
    TRY(client_catalog(self->client, ref->catalog, &owner, err));
    table_ref plain = *ref;
    plain.catalog = catalog_name(owner);
    plain.ref = text_equal(ref->ref, MAIN_BRANCH) ? NULL : ref->ref;
    const char *name = table_ref_text(scope, &plain);
    TRY_ALLOC(name, err);
    TRY(query_urls_settle(self->queries, scope, query, name, url, err));
    if (*url)
        return OK;
    TRY(current_url(self, scope, ref, url, err));
    return query_urls_settle(self->queries, scope, query, name, url, err);
}

status route_url(gateway *self, arena *scope, const gateway_request *request, httpd_reply *reply,
                 error *err) {
    table_ref ref;
    const char *url = NULL;
    TRY(table_ref_parse(scope, slice_of(pairs_text(&request->query, "table", "")), &ref, err));
    query_identity query = {slice_of(pairs_get(&request->query, "query-id")),
                            pairs_int(&request->query, "query-start-ms", 0)};
    TRY(query.id.data ? url_for_query(self, scope, &query, &ref, &url, err)
                      : current_url(self, scope, &ref, &url, err));
    buf body = buf_make(scope, MIB);
    json_writer to = {.out = &body};
    json_begin_object(&to, NULL);
    json_put_text(&to, "url", url);
    json_end_object(&to);
    return reply_with(scope, "application/json", &body, reply, err);
}
