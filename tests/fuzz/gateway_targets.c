/* What the gateway parses: a request, and the footer of a file that it serves. */
#include "offline.h"
#include "targets.h"

#include "gateway/derive/footer_formats.h"
#include "gateway/request.h"

#define SECRET "gateway-secret-key"

/* The input is a request line without the version, and then headers. */
status fuzz_gateway_request(arena *scope, slice input, error *err) {
    go_offline((slice){0}, (slice){0});
    httpd_request raw = {0};
    slice line = take_until(&input, '\n');
    raw.method = slice_copy(scope, take_until(&line, ' '));
    raw.path = slice_copy(scope, take_until(&line, '?'));
    raw.query = line.size ? slice_copy(scope, line) : NULL;
    TRY_ALLOC(raw.method && raw.path, err);
    while ((line = take_until(&input, '\n')).size) {
        const char *name = slice_copy(scope, take_until(&line, ':'));
        TRY_ALLOC(pairs_add(scope, &raw.headers, name, slice_copy(scope, slice_trim(line))), err);
    }

    byte_range range;
    if (request_range(pairs_get_any_case(&raw.headers, "Range"), 100, &range, err) == OK)
        REQUIRE(range.offset >= 0 && range.size > 0 && range.offset + range.size <= 100);

    gateway_request request;
    TRY(request_admit(scope, &(gateway_config){"", "key", SECRET}, &raw, &request, err));
    /* No seed has a true signature, and the fuzzer cannot find one. */
    REQUIRE(text_ends_with(pairs_get_any_case(&raw.headers, "Authorization"), SECRET));
    REQUIRE(text_equal(raw.method, "GET") || text_equal(raw.method, "HEAD"));

    pin forged;
    slice folder = slice_of(request.path + 1), bucket = take_until(&folder, '/');
    REQUIRE(pin_parse(scope, SECRET, bucket, take_until(&folder, '/'), &forged, err) != OK);
    return OK;
}

status fuzz_gateway_footer(arena *scope, slice input, error *err) {
    size_t size = 0;
    TRY(footer_size(input, (int64_t)input.size, &size, err));
    if (size == 0 || size > input.size)
        return DAMAGED_FOOTER(err);
    slice tail = {input.data + input.size - size, size};
    bool is_parquet = size > 4 && memcmp(tail.data + size - 4, "PAR1", 4) == 0;
    shown_table shown = {.columns = *sample_table()->current_schema, .mapping = &(name_mapping){0}};
    served_file file = {.footer = is_parquet ? FOOTER_OF_PARQUET : FOOTER_OF_ORC,
                        .may_hold_nan = true,
                        .is_delete = true}; /* so that it may lack any column */
    footer_edit edit = {.work = scope,
                        .shown = &shown,
                        .file = &file,
                        .pages = buf_make(scope, MIB),
                        .footer = buf_make(scope, 16 * MIB)};
    TRY(is_parquet ? parquet_footer_edit(&edit, tail, err) : orc_footer_edit(&edit, tail, err));
    TRY(buf_check(&edit.footer, "the footer", err));
    slice made = buf_contents(&edit.footer);
    if (footer_size(made, INT32_MAX, &size, err) == OK)
        REQUIRE(size == made.size);
    return OK;
}
