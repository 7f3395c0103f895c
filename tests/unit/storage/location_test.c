#include "storage/alias.h"
#include "storage/storage.h"
#include "support.h"

static location parsed(const char *text) {
    location out;
    ASSERT_OK(location_parse(&test_scope, text, &out, &test_error));
    return out;
}

Test(location, spellings_meet) {
    const char *cases[][3] = {{"s3a://b/k%20+/", "s3://b/k%20+", "k%20+"},
                              {"S3N://b/x//y", "s3://b/x//y", "x//y"},
                              {"s3://b", "s3://b", ""},
                              {"gcs://b/k", "gs://b/k", "k"},
                              {"file:/a/./b//c/", "file:///a/b/c", "/a/b/c"},
                              {"file://localhost/a", "file:///a", "/a"},
                              {"/", "file:///", "/"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        cr_expect_str_eq(parsed(cases[i][0]).uri, cases[i][1]);
        cr_expect_str_eq(parsed(cases[i][0]).path, cases[i][2]);
    }
}

static const char *key_of(const char *text) {
    const char *key = NULL;
    ASSERT_OK(location_key(&test_scope, text, &key, &test_error));
    return key;
}

Test(location, a_file_has_one_key) {
    const char *key = key_of("abfss://data@lake.dfs.core.windows.net/t/a");
    cr_expect_str_eq(key_of("wasb://data@Lake.BLOB.core.windows.net/t/a"), key);
    cr_expect_str_neq(key_of("abfss://data@lake.dfs.core.windows.net/t/A"), key);
    cr_expect_str_neq(key_of("abfss://logs@lake.dfs.core.windows.net/t/a"), key);
    cr_expect_str_neq(key_of("abfss://data@lake.dfs.core.chinacloudapi.cn/t/a"), key);
    cr_expect_str_eq(key_of("s3a://b/k"), "s3://b/k");
    cr_expect_str_eq(key_of("hdfs://b/k"), "hdfs://b/k");
}

static status locate(const char *text) {
    storage store = {0};
    location out;
    ASSERT_OK(
        location_parse_list(&test_scope, "s3://lake/a/, /srv/w", &store.allowed, &test_error));
    return storage_locate(&test_scope, &store, text, &out, &test_error);
}

Test(location, only_allowed_folders_pass) {
    ASSERT_OK(locate("s3a://lake/a/t/x.parquet"));
    ASSERT_OK(locate("file:/srv/w/t"));
    ASSERT_FAILS(locate("s3://lake/ab/x"), ERR_DENIED, "allowed-locations");
    ASSERT_FAILS(locate("gs://lake/a/x"), ERR_DENIED, "allowed-locations");
    ASSERT_FAILS(locate("/srv/work"), ERR_DENIED, "allowed-locations");
    ASSERT_FAILS(locate("/srv/w/../x"), ERR_DENIED, "'..'");
    ASSERT_FAILS(locate("s3://lake/a/../b"), ERR_DENIED, "'..'");
    ASSERT_FAILS(locate("s3://lake@other/a"), ERR_INVALID, "bucket");
    ASSERT_FAILS(locate("hdfs://a/x"), ERR_UNSUPPORTED, "'hdfs'");
    ASSERT_FAILS(locate("file://host/srv/w"), ERR_UNSUPPORTED, "another host");
    ASSERT_FAILS(locate("srv/w"), ERR_INVALID, "not an absolute");
}

static const char *url_of(object_store service, const char *text) {
    location object = parsed(text);
    buf out = buf_make(&test_scope, KIB);
    object_store_url(&out, &service, &object);
    return out.data;
}

Test(location, urls_are_encoded_for_each_addressing_style) {
    cr_assert_str_eq(url_of((object_store){.endpoint = "http://h:9/"}, "s3://b/a b+=%/c"),
                     "http://h:9/b/a%20b%2B%3D%25/c");
    cr_assert_str_eq(
        url_of((object_store){.endpoint = "https://h", .addressing = ADDRESSING_VIRTUAL_HOST},
               "s3://b/k"),
        "https://b.h/k");
    cr_assert_str_eq(url_of((object_store){.region = "eu-west-1"}, "s3://b/k"),
                     "https://b.s3.eu-west-1.amazonaws.com/k");
    cr_assert_str_eq(url_of((object_store){0}, "s3://b.c/k"),
                     "https://s3.us-east-1.amazonaws.com/b.c/k");
    cr_assert_str_eq(url_of((object_store){0}, "gs://b/k"), "https://storage.googleapis.com/b/k");
}

static status visit_nothing(void *context, const stored_file *file, error *err) {
    (void)context, (void)file, (void)err;
    return OK;
}

Test(location, every_operation_is_confined) {
    location folder = parsed(test_folder()), file;
    ASSERT_OK(location_join(&test_scope, &folder, "file", &file, &test_error));
    const storage open = {.allowed = {.items = &folder, .count = 1}}, closed = {0};
    ASSERT_OK(storage_create(&open, &file, slice_of("kept"), &test_error));

    slice contents = slice_of("other");
    stored_file info;
    error *err = &test_error;
    const char *why = "allowed-locations";
    ASSERT_FAILS(storage_read(&test_scope, &closed, &file, KIB, &contents, err), ERR_DENIED, why);
    ASSERT_FAILS(storage_read_tail(&test_scope, &closed, &file, 1, &contents, &info.size, err),
                 ERR_DENIED, why);
    ASSERT_FAILS(storage_stat(&closed, &file, &info, err), ERR_DENIED, why);
    ASSERT_FAILS(storage_list(&closed, &folder, visit_nothing, NULL, err), ERR_DENIED, why);
    ASSERT_FAILS(storage_create(&closed, &file, contents, err), ERR_DENIED, why);
    ASSERT_FAILS(storage_delete(&closed, &file, err), ERR_DENIED, why);
    ASSERT_OK(storage_stat(&open, &file, &info, err));
}
