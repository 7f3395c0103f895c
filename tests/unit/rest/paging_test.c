#include "support.h"

#include "api/open.h"
#include "base/os.h"

typedef struct {
    const char *url;
    const char *reply; /* JSON, with ' for " */
} exchange;

static const exchange *script;

static status play(arena *scope, const http_request *request, http_response *response, error *err) {
    cr_assert(script->url, "unexpected request for %s", request->url);
    cr_assert_str_eq(request->url, script->url);
    buf body = buf_make(scope, KIB);
    for (const char *at = script++->reply; *at; at++)
        buf_char(&body, (char)(*at == '\'' ? '"' : *at));
    *response = (http_response){.code = 200, .body = buf_contents(&body)};
    return buf_check(&body, "the reply", err);
}

static status list_shop(const exchange *exchanges, table_id_list *tables) {
    static os_interface scripted;
    scripted = os_native;
    scripted.http = play;
    os = &scripted;
    script = exchanges;

    client *opened = NULL;
    catalog *from = NULL;
    table_ref shop;
    ASSERT_OK(client_open_text(&test_scope,
                               "[catalog.default]\nuri = http://127.0.0.1:1\nrest-page-size = 3\n",
                               &opened, &test_error));
    ASSERT_OK(client_catalog(opened, NULL, &from, &test_error));
    ASSERT_OK(namespace_ref_parse(&test_scope, slice_of("shop"), &shop, &test_error));
    return catalog_list_tables(&test_scope, from, &shop.id, deadline_in(60000), tables,
                               &test_error);
}

#define CONFIG_URL_TEXT "http://127.0.0.1:1/v1/config"
#define CONFIG_REPLY "{'defaults':{'prefix':'ignored'},'overrides':{'prefix':'lake'}}"
#define PAGE(token)                                                                                \
    "http://127.0.0.1:1/v1/lake/namespaces/shop/tables?pageToken=" token "&pageSize=3"
#define ID(name) "{'namespace':['shop'],'name':'" name "'}"

Test(paging, follows_every_page_under_the_overriding_prefix) {
    const exchange exchanges[] = {
        {CONFIG_URL_TEXT, CONFIG_REPLY},
        {PAGE(""), "{'next-page-token':'a&b','identifiers':[" ID("1") "," ID("2") "," ID("3") "]}"},
        {PAGE("a%26b"),
         "{'next-page-token':'c','identifiers':[" ID("4") "," ID("5") "," ID("6") "]}"},
        {PAGE("c"), "{'next-page-token':null,'identifiers':[" ID("7") "]}"},
        {0}};
    table_id_list tables;
    ASSERT_OK(list_shop(exchanges, &tables));
    cr_assert_eq(tables.count, 7);
    for (size_t i = 0; i < tables.count; i++)
        cr_assert_str_eq(tables.items[i].name, text_format(&test_scope, "%zu", i + 1));
}

Test(paging, a_token_that_repeats_is_an_error) {
    const exchange exchanges[] = {{CONFIG_URL_TEXT, CONFIG_REPLY},
                                  {PAGE(""), "{'next-page-token':'a','identifiers':[]}"},
                                  {PAGE("a"), "{'next-page-token':'b','identifiers':[]}"},
                                  {PAGE("b"), "{'next-page-token':'a','identifiers':[]}"},
                                  {0}};
    table_id_list tables;
    ASSERT_FAILS(list_shop(exchanges, &tables), ERR_MALFORMED, "repeats a page token");
}
