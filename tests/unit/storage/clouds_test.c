/* What depends on the clouds' own host names. The transport is replaced, so no socket is opened. */
#include "support.h"

#include "base/os.h"
#include "storage/storage.h"

typedef struct {
    int code;
    const char *body;
    pair headers[2];
} reply;

static const reply *script;
static VECTOR(http_request) sent;

static status play(arena *scope, const http_request *request, http_response *response, error *err) {
    (void)err;
    cr_assert(script->code, "unexpected request for %s", request->url);
    http_request *kept = VECTOR_PUSH(&test_scope, &sent);
    kept->url = text_copy(&test_scope, request->url);
    for (size_t i = 0; i < request->headers.count; i++)
        pairs_add(&test_scope, &kept->headers, request->headers.items[i].key,
                  text_copy(&test_scope, request->headers.items[i].value));
    *response = (http_response){.code = script->code, .body = slice_of(script->body)};
    for (size_t i = 0; i < COUNT_OF(script->headers) && script->headers[i].key; i++)
        pairs_add(scope, &response->headers, script->headers[i].key, script->headers[i].value);
    script++;
    return OK;
}

static void no_sleep(int64_t duration) {
    (void)duration;
}

#define REPLIES(...) ((const reply[]){__VA_ARGS__, {0}})
#define DONE                                                                                       \
    { .code = 200 }
#define REFUSAL(status, name)                                                                      \
    { .code = (status), .body = "<Error><Code>" name "</Code></Error>" }
#define S3_KEYS "s3.access-key-id=K,s3.secret-access-key=S,s3.region=us-east-1,"
#define BLOB "abfss://box@acct.dfs.core.windows.net/a b"

static location file;

/* `settings` are KEY=VALUE, with commas between them. */
static storage store_for(const char *settings, const char *text, const reply *replies) {
    static os_interface scripted;
    scripted = os_native;
    scripted.http = play;
    scripted.sleep_us = no_sleep;
    scripted.threads = false;
    os = &scripted;
    script = replies;
    sent.count = 0;
    unsetenv("AWS_ENDPOINT_URL");
    unsetenv("AWS_ENDPOINT_URL_S3");
    text_list pieces = {0};
    pairs properties = {0};
    cr_assert(text_split(&test_scope, settings, ',', &pieces));
    for (size_t i = 0; i < pieces.count; i++) {
        char *value = text_copy(&test_scope, pieces.items[i]);
        const char *key = strsep(&value, "=");
        cr_assert(pairs_add(&test_scope, &properties, key, value));
    }
    storage store = storage_from_properties(&properties);
    store.due = deadline_in(60000);
    ASSERT_OK(location_parse(&test_scope, text, &file, &test_error));
    ASSERT_OK(location_parse_list(&test_scope, text, &store.allowed, &test_error));
    return store;
}

static status put(const char *settings, const char *text, const reply *replies) {
    storage store = store_for(settings, text, replies);
    return storage_create(&store, &file, slice_of("x"), &test_error);
}

static const char *url_for(const char *settings, const char *text) {
    ASSERT_OK(put(settings, text, REPLIES(DONE)));
    return sent.items[0].url;
}

static const char *header(size_t request, const char *name) {
    return pairs_text(&sent.items[request].headers, name, "");
}

Test(cloud_stores, amazon_gets_the_bucket_in_the_host_name) {
#define REGIONAL S3_KEYS "s3.endpoint=https://s3.eu-west-1.amazonaws.com,"
    cr_assert_str_eq(url_for(S3_KEYS, "s3://b/k"), "https://b.s3.us-east-1.amazonaws.com/k");
    cr_assert_str_eq(url_for(REGIONAL, "s3://b/k"), "https://b.s3.eu-west-1.amazonaws.com/k");
    cr_assert_str_eq(url_for(REGIONAL, "s3://a.b/k"), "https://s3.eu-west-1.amazonaws.com/a.b/k");
    cr_assert_str_eq(url_for(S3_KEYS, "s3://O_ld/k"), "https://s3.us-east-1.amazonaws.com/O_ld/k");
    cr_assert_str_eq(url_for(S3_KEYS "s3.path-style-access=true", "s3://b/k"),
                     "https://s3.us-east-1.amazonaws.com/b/k");
    cr_assert_str_eq(url_for(S3_KEYS "s3.endpoint=https://s3.example", "s3://b/k"),
                     "https://s3.example/b/k");
}

static reply moved(int code, const char *region) {
    return (reply){
        code, NULL, {{"x-amz-bucket-region", region}, {"Location", "https://x.example"}}};
}

Test(cloud_stores, a_buckets_region_is_learned_once) {
    for (const int *code = (const int[]){301, 307, 400, 0}; *code; code++) {
        const char *text = text_format(&test_scope, "s3://b%d/k", *code);
        const char *url =
            text_format(&test_scope, "https://b%d.s3.eu-west-1.amazonaws.com/k", *code);
        ASSERT_OK(put(S3_KEYS, text, REPLIES(moved(*code, "eu-west-1"), DONE)));
        cr_assert_str_eq(sent.items[1].url, url);
        cr_assert(strstr(header(1, "Authorization"), "/eu-west-1/s3/"));
        cr_assert_str_eq(url_for(S3_KEYS, text), url);
    }
    cr_assert_str_eq(url_for(S3_KEYS, "s3://b/k"), "https://b.s3.us-east-1.amazonaws.com/k");
}

Test(cloud_stores, a_redirect_cannot_name_a_host_or_go_on_for_ever) {
    ASSERT_FAILS(put(S3_KEYS, "s3://b/k", REPLIES(moved(301, "x.example/"))), ERR_CONFIG, "301");
    ASSERT_FAILS(put(S3_KEYS, "s3://b/k", REPLIES(moved(301, "one"), moved(301, "two"))),
                 ERR_CONFIG, "301");
}

Test(cloud_stores, only_a_passing_400_is_retried) {
    ASSERT_OK(put(S3_KEYS, "s3://b/k",
                  REPLIES(REFUSAL(400, "RequestTimeout"), REFUSAL(400, "SlowDown"),
                          REFUSAL(503, "SlowDown"), DONE)));
    ASSERT_FAILS(put(S3_KEYS, "s3://b/k", REPLIES(REFUSAL(400, "InvalidRequest"))), ERR_DENIED,
                 "InvalidRequest");
    ASSERT_FAILS(put(S3_KEYS, "s3://b/k", REPLIES(REFUSAL(400, "ExpiredToken"))), ERR_DENIED,
                 "renew the storage keys");
}

#define SSE "x-amz-server-side-encryption"
#define OWN_KEY "s3.sse.type=custom,s3.sse.key=AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA="

Test(cloud_stores, encryption_is_asked_for_by_its_headers) {
    url_for(S3_KEYS "s3.sse.type=s3", "s3://b/k");
    cr_assert_str_eq(header(0, SSE), "AES256");
    url_for(S3_KEYS "s3.sse.type=dsse-kms,s3.sse.key=alias/k", "s3://b/k");
    cr_assert_str_eq(header(0, SSE), "aws:kms:dsse");
    cr_assert_str_eq(header(0, SSE "-aws-kms-key-id"), "alias/k");
    url_for(S3_KEYS OWN_KEY, "s3://b/k");
    cr_assert_str_eq(header(0, SSE "-customer-key-md5"), "cLyPS3KoaSFGi/joRB3OUQ==");
    url_for("gcs.oauth2.token=T," OWN_KEY, "gs://b/k");
    cr_assert_str_eq(header(0, SSE "-customer-key"), "");
    ASSERT_FAILS(put(S3_KEYS "s3.sse.type=custom,s3.sse.key=AAAA", "s3://b/k", REPLIES(DONE)),
                 ERR_CONFIG, "32 bytes");
    ASSERT_FAILS(put(S3_KEYS "s3.sse.type=new", "s3://b/k", REPLIES(DONE)), ERR_UNSUPPORTED, "new");
}

Test(cloud_stores, our_encryption_key_stays_away_from_the_catalogs_endpoint) {
    storage store = store_for(OWN_KEY, "s3://b/k", REPLIES(DONE));
    *VECTOR_PUSH(&test_scope, &store.grants) =
        (storage_grant){.prefix = "s3://b", .store.endpoint = "https://x.example"};
    ASSERT_FAILS(storage_create(&store, &file, slice_of("x"), &test_error), ERR_CONFIG,
                 "s3.endpoint");
}

Test(cloud_stores, azure_is_reached_at_the_accounts_blob_host) {
    cr_assert_str_eq(url_for("adls.sas-token=sig=1", BLOB),
                     "https://acct.blob.core.windows.net/box/a%20b?sig=1");
    cr_assert_str_eq(url_for("adls.token=T", "wasb://$root@acct.blob.core.chinacloudapi.cn/k"),
                     "https://acct.blob.core.chinacloudapi.cn/%24root/k");
    cr_assert_str_eq(header(0, "Authorization"), "Bearer T");
    cr_assert_str_eq(url_for("adls.connection-string.acct.dfs.core.windows.net="
                             "https://acct.dfs.core.windows.net/?sig=2",
                             BLOB),
                     "https://acct.blob.core.windows.net/box/a%20b?sig=2");
    cr_assert_str_eq(url_for("adls.connection-string=AccountName=acct; AccountKey=AAAA;"
                             "EndpointSuffix=stack.example",
                             "abfs://box@acct.dfs.stack.example/k"),
                     "https://acct.blob.stack.example/box/k");
    cr_assert(text_starts_with(header(0, "Authorization"), "SharedKey acct:"));
}

Test(cloud_stores, azure_keys_go_to_no_other_host_or_account) {
    const reply none[] = {{0}};
    ASSERT_FAILS(put("adls.token=T", "abfss://box@acct.dfs.x.example/k", none), ERR_CONFIG,
                 "Azure's domains");
    ASSERT_FAILS(put("adls.token=T", "abfss://box@a.dfs.core.windows.net.x.example/k", none),
                 ERR_CONFIG, "Azure's domains");
    ASSERT_FAILS(put("adls.account-name=ours,adls.sas-token=sig=1", BLOB, none), ERR_CONFIG,
                 "another account");
    for (const char *const *text =
             (const char *const[]){"abfss://box/k", "abfss://@a/k", "abfss://b@a@c/k",
                                   "abfss://b@a:1/k", "abfss://b@x?.dfs.core.windows.net", NULL};
         *text; text++)
        ASSERT_FAILS(location_parse(&test_scope, *text, &file, &test_error), ERR_INVALID,
                     "CONTAINER@ACCOUNT");
}

static status note_file(void *found, const stored_file *listed, error *err) {
    (void)err;
    buf_format(found, "%s ", listed->where.path);
    return OK;
}

#define ENTRY(name, type)                                                                          \
    "<Blob><Name>" name "</Name><Properties><Last-Modified>Mon, 02 Mar 2026 12:00:00 GMT"          \
    "</Last-Modified><ResourceType>" type "</ResourceType></Properties></Blob>"
#define PAGE(entries, marker)                                                                      \
    {                                                                                              \
        .code = 200, .body = "\xEF\xBB\xBF<EnumerationResults><Blobs>" entries                     \
                             "</Blobs><NextMarker>" marker "</NextMarker></EnumerationResults>"    \
    }

Test(cloud_stores, a_data_lake_listing_is_paged_and_has_no_folders) {
    storage store = store_for("adls.token=T", "abfss://box@acct.dfs.core.windows.net/t",
                              REPLIES(PAGE(ENTRY("t/d", "directory") ENTRY("t/d/1", "file"), "m!"),
                                      PAGE("", "n"), PAGE(ENTRY("t/2", "file"), "")));
    buf found = buf_make(&test_scope, KIB);
    ASSERT_OK(storage_list(&store, &file, note_file, &found, &test_error));
    cr_assert_str_eq(found.data, "t/d/1 t/2 ");
    cr_assert(text_ends_with(sent.items[1].url, "&marker=m%21"));
}
