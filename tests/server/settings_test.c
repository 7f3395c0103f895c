/* The command line and the credentials file. Nothing here opens a socket. */
#include "server/program/options.h"
#include "support.h"

#define HASH "sha256:00112233445566778899aabbccddeeff00112233445566778899AABBCCDDEEFF"

static server_options options;

static status parse(const char *line) {
    text_list words = {0};
    cr_assert(text_split(&test_scope, text_format(&test_scope, "catalog %s", line), ' ', &words));
    return server_options_parse(&test_scope, (int)words.count, (char *const *)words.items,
                                "/home/me", &options, &test_error);
}

static status listen_on(const char *rest) {
    return parse(text_format(&test_scope, "--warehouse /w --db d --listen %s", rest));
}

Test(options, only_loopback_runs_without_credentials) {
    ASSERT_OK(listen_on("127.0.0.1:0"));
    ASSERT_OK(listen_on("localhost:8181"));
    ASSERT_OK(listen_on("[::1]:8181"));
    ASSERT_FAILS(listen_on("0.0.0.0:8181"), ERR_INVALID, "--credentials is required");
    ASSERT_FAILS(listen_on("[::]:8181"), ERR_INVALID, "--credentials is required");
    ASSERT_OK(listen_on("0.0.0.0:8181 --credentials file"));
}

Test(options, mistakes_are_named) {
    ASSERT_FAILS(listen_on("127.0.0.1"), ERR_INVALID, "an IP address and a port");
    ASSERT_FAILS(listen_on("127.0.0.1:65536"), ERR_INVALID, "an IP address and a port");
    ASSERT_FAILS(listen_on(":1"), ERR_INVALID, "an IP address and a port");
    ASSERT_FAILS(parse("--db d"), ERR_INVALID, "required");
    ASSERT_FAILS(parse("--db"), ERR_INVALID, "needs a value");
    ASSERT_FAILS(parse("--fast"), ERR_INVALID, "unknown option --fast");
    ASSERT_FAILS(parse("--strict=no"), ERR_INVALID, "takes no value");
    ASSERT_FAILS(parse("--cache-mib 0"), ERR_INVALID, "a number");
    ASSERT_FAILS(parse("--warehouse /w --db d --tls-key k"), ERR_INVALID, "go together");
}

static status with_storage(const char *setting) {
    return parse(text_format(&test_scope, "--warehouse /w --db d --storage %s", setting));
}

Test(options, storage_settings_take_effect_or_are_refused) {
    ASSERT_OK(with_storage("s3.region=eu-west-1 --storage s3.path-style-access=False"));
    cr_assert_str_eq(options.settings.files.services[STORE_S3].region, "eu-west-1");
    cr_assert_eq(options.settings.files.services[STORE_S3].addressing, ADDRESSING_VIRTUAL_HOST);
    ASSERT_FAILS(with_storage("s3.endpont=x"), ERR_INVALID, "did you mean 's3.endpoint'?");
    ASSERT_FAILS(with_storage("password=hunter2"), ERR_INVALID, "--storage has no key 'password'");
    cr_assert_null(strstr(test_error.message, "hunter2"));
    ASSERT_FAILS(with_storage("s3.path-style-access=no"), ERR_INVALID, "true or false");
}

Test(options, relative_folders_start_from_the_current_one) {
    ASSERT_OK(
        parse("--db=d --warehouse=./lake/ --allow-location ../you --allow-location s3a://b/x"));
    const location *allowed = options.settings.files.allowed.items;
    cr_assert_str_eq(options.settings.warehouse.uri, "file:///home/me/lake");
    cr_assert_str_eq(allowed[1].uri, "file:///home/you");
    cr_assert_str_eq(allowed[2].uri, "s3://b/x");
}

static principal_list people;

static status read_credentials(const char *text) {
    return principals_parse(&test_scope, slice_of(text), &people, &test_error);
}

Test(credentials, a_file_as_people_save_it) {
    ASSERT_OK(read_credentials("\xef\xbb\xbf# who\r\n\r\n  Client\tetl  READ-WRITE " HASH " \r\n"
                               "token bi read-only " HASH " # dashboards"));
    cr_assert_eq(people.count, 2);
    cr_assert(people.items[0].is_client && people.items[0].may_write);
    cr_assert(!people.items[1].is_client && !people.items[1].may_write);
    cr_assert(text_ends_with(people.items[1].secret_hash.text, "aabbccddeeff"));
}

Test(credentials, mistakes_give_the_line_but_not_the_secret) {
    ASSERT_FAILS(read_credentials("\ntoken a read-only hunter2"), ERR_CONFIG, "line 2: a secret");
    cr_assert_null(strstr(test_error.message, "hunter2"));
    ASSERT_FAILS(read_credentials("token a admin " HASH), ERR_CONFIG, "read-write or read-only");
    ASSERT_FAILS(read_credentials("token a~b read-only " HASH), ERR_CONFIG, "a name is");
    ASSERT_FAILS(read_credentials("token a " HASH), ERR_CONFIG, "KIND NAME ROLE");
    ASSERT_FAILS(read_credentials("token a read-only " HASH "\nclient a read-only " HASH),
                 ERR_CONFIG, "taken");
}
