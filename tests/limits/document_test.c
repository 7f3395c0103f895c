/* Limits on JSON, XML and metadata files. */
#include "base/gzip.h"
#include "base/xml.h"
#include "server/edit/document.h"
#include "sides.h"

static status json_values(size_t count) {
    json *root = NULL;
    const char *text = TEXT("[%s0]", times("0,", count - 2)); /* the array is a value too */
    return json_parse(&test_scope, slice_of(text), &root, &test_error);
}

Test(heavy, json_values) {
    ASSERT_LIMIT(json_values, JSON_MOST_VALUES, ERR_LIMIT, "16000000 values");
}

static status ignore(void *context, const char *path, const char *text, error *err) {
    (void)context, (void)path, (void)text, (void)err;
    return OK;
}

static status walk(const char *text) {
    return xml_walk(slice_of(text), ignore, NULL, &test_error);
}

static status xml_depth(size_t depth) {
    return walk(TEXT("%s%s", times("<a>", depth), times("</a>", depth)));
}

static status xml_text(size_t size) {
    return walk(TEXT("<a>%s</a>", times("x", size)));
}

Test(quick, xml) {
    cap_memory(128);
    ASSERT_LIMIT(xml_depth, KIB / strlen("/a"), ERR_LIMIT, "path");
    ASSERT_LIMIT(xml_text, MIB, ERR_LIMIT, "an XML element is over");
    ASSERT_FAILS(walk(times("<a>", 16 * MIB / 3)), ERR_LIMIT, "path");
}

static status metadata_bytes(size_t size) {
    const char *metadata = TEXT(
        "{'format-version':2,'table-uuid':'11111111-1111-1111-1111-111111111111','location':'/t',"
        "'last-sequence-number':0,'last-updated-ms':1,'last-column-id':0,'current-schema-id':0,"
        "'schemas':[{'type':'struct','schema-id':0,'fields':[]}],'default-spec-id':0,"
        "'partition-specs':[{'spec-id':0,'fields':[]}],'last-partition-id':999,"
        "'default-sort-order-id':0,'sort-orders':[{'order-id':0,'fields':[]}]}");
    buf text = buf_make(&test_scope, KIB);
    json_write(&text, test_json(metadata));
    slice zipped;
    ASSERT_OK(gzip_wrap(&test_scope, padded(text.data, ' ', size), &zipped, &test_error));
    return document_parse(&test_scope, zipped, false, &(document){0}, &test_error);
}

Test(heavy, zipped_metadata) {
    ASSERT_LIMIT(metadata_bytes, DOCUMENT_MOST_BYTES, ERR_LIMIT, "expands past");
}

static status decimal_digits(size_t count) {
    json *source = test_json(TEXT("{'type':'struct','fields':["
                                  "{'id':1,'name':'c','required':true,'type':'decimal(%zu,0)'}]}",
                                  count));
    return schema_parse(&test_scope, source, &(schema){0}, &test_error);
}

Test(quick, decimal_digits) {
    ASSERT_LIMIT(decimal_digits, DECIMAL_MOST_DIGITS, ERR_MALFORMED, "decimal");
}
