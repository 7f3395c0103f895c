/* Limits on what people write: settings, names and filters. */
#include "base/file.h"
#include "cli/setup/formats.h"
#include "config/config.h"
#include "iceberg/filter.h"
#include "ingest/batch_id.h"
#include "plan/changes.h"
#include "sides.h"

static const config_key keys[] = {
    {"catalog.", "k*", CONFIG_NUMBER, NULL}, {"catalog.", "token", CONFIG_SECRET, NULL}, {0}};
static const config_key *const declared[] = {keys, NULL};

static const char *file_of(slice contents) {
    const char *path = TEXT("%s/file", test_folder());
    ASSERT_OK(file_create(path, contents, &test_error));
    return path;
}

static status parse_config(const char *text) {
    return config_parse(&test_scope, "x.ini", slice_of(text), declared, &(config){0}, &test_error);
}

static status config_bytes(size_t size) {
    return config_load(&test_scope, file_of(padded("[catalog.a]\n;", 'x', size)), declared,
                       &(config){0}, &test_error);
}

static status secret_bytes(size_t size) {
    return parse_config(TEXT("[catalog.a]\ntoken.file = %s\n", file_of(padded("", 'x', size))));
}

static status config_sections(size_t count) {
    return parse_config(numbered("[catalog.c", "]\n", count));
}

static status config_keys(size_t count) {
    return parse_config(TEXT("[catalog.a]\n%s", numbered("k", " = 1\n", count)));
}

static status config_number(size_t number) {
    return parse_config(TEXT("[catalog.a]\nk1 = %zu\n", number));
}

Test(quick, config_file) {
    ASSERT_LIMIT(config_bytes, CONFIG_MOST_BYTES, ERR_CONFIG, "size limit");
    ASSERT_LIMIT(secret_bytes, CONFIG_MOST_BYTES, ERR_CONFIG, "size limit");
    ASSERT_LIMIT(config_sections, CONFIG_MOST_ENTRIES, ERR_CONFIG, "over 4096 sections");
    ASSERT_LIMIT(config_keys, CONFIG_MOST_ENTRIES, ERR_CONFIG, "over 4096 keys");
    ASSERT_LIMIT(config_number, (size_t)1 << 50, ERR_CONFIG, "2^50");
}

static status import_yaml(const char *text) {
    return read_yaml(&test_scope, slice_of(text), &(pairs){0}, &test_error);
}

static status yaml_depth(size_t depth) {
    return import_yaml(TEXT("%s1%s", times("{a: ", depth), times("}", depth)));
}

/* The root counts as a key. */
static status yaml_keys(size_t count) {
    return import_yaml(numbered("k", ": 1\n", count - 1));
}

static status property_keys(size_t count) {
    return read_properties(&test_scope, slice_of(numbered("k", "=1\n", count)), &(pairs){0},
                           &test_error);
}

Test(quick, imported_files) {
    ASSERT_LIMIT(yaml_depth, IMPORT_MOST_DEPTH, ERR_LIMIT, "nested over 16");
    ASSERT_FAILS(yaml_depth(200000), ERR_LIMIT, "nested over 16");
    ASSERT_LIMIT(yaml_keys, IMPORT_MOST_KEYS, ERR_LIMIT, "over 4096 keys");
    ASSERT_LIMIT(property_keys, IMPORT_MOST_KEYS, ERR_LIMIT, "over 4096 keys");
}

static status reference_bytes(size_t size) {
    return table_ref_parse(&test_scope, padded("shop.", 'x', size), &(table_ref){0}, &test_error);
}

static status location_bytes(size_t size) {
    return location_parse(&test_scope, padded("s3://b/", 'x', size).data, &(location){0},
                          &test_error);
}

static status writer_bytes(size_t size) {
    return batch_id_numbered(&test_scope, times("w", size), 1, 0, &(batch_id){0}, &test_error);
}

static status option_bytes(size_t size) {
    return changes_options_parse(padded("marker", ' ', size), &(changes_request){0}, &test_error);
}

Test(quick, names) {
    ASSERT_LIMIT(reference_bytes, TABLE_REF_MOST_BYTES, ERR_LIMIT, "4096 bytes");
    ASSERT_LIMIT(location_bytes, LOCATION_MOST_BYTES, ERR_LIMIT, "4096 bytes");
    ASSERT_LIMIT(writer_bytes, WRITER_NAME_MOST_BYTES, ERR_INVALID, "128");
    ASSERT_LIMIT(option_bytes, KIB, ERR_INVALID, "1 KiB");
}

static status parse_filter(slice text) {
    schema columns;
    const filter *parsed = NULL;
    json *source = test_json(
        "{'type':'struct','fields':[{'id':1,'name':'c','required':true,'type':'boolean'}]}");
    ASSERT_OK(schema_parse(&test_scope, source, &columns, &test_error));
    return filter_parse(&test_scope, text, &columns, &parsed, &test_error);
}

static status filter_bytes(size_t size) {
    return parse_filter(padded(TEXT("%sc", times("c OR ", size / 5 - 1)), ' ', size));
}

/* The test itself is a level. */
static status filter_brackets(size_t depth) {
    return parse_filter(slice_of(TEXT("%sc%s", times("(", depth - 1), times(")", depth - 1))));
}

static status filter_negations(size_t depth) {
    return parse_filter(slice_of(TEXT("%sc", times("NOT ", depth - 1))));
}

Test(quick, filters) {
    ASSERT_LIMIT(filter_bytes, FILTER_MOST_BYTES, ERR_LIMIT, "longer than");
    ASSERT_LIMIT(filter_brackets, FILTER_MOST_DEPTH, ERR_LIMIT, "nested");
    ASSERT_LIMIT(filter_negations, FILTER_MOST_DEPTH, ERR_LIMIT, "nested");
}
