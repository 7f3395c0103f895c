/* iceberg_url: the gateway's URL for a table, which ClickHouse's own Iceberg reader then opens. */
#include "function.h"
#include "table/gateway_client.h"

static status answer(const sql_call *call, const query_identity *query, buf *result, error *err) {
    const char *url = NULL;
    TRY(gateway_url(call->scope, call->client, call->arguments[0].text, query, &url, err));
    row_string(result, url);
    return OK;
}

static status url_now(const sql_call *call, buf *result, error *err) {
    return answer(call, NULL, result, err);
}

static status url_for_query(const sql_call *call, buf *result, error *err) {
    query_identity query = {call->arguments[1].text, call->arguments[2].number};
    return answer(call, &query, result, err);
}

const sql_function fn_url[] = {
    {.name = "iceberg_url", .parameters = "s", .evaluate = url_now},
    {.name = "iceberg_url_for_query", .parameters = "ssi", .evaluate = url_for_query},
    {0},
};
