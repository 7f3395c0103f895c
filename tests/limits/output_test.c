/* The limit on what a command prints at once. */
#include "cli/command.h"
#include "sides.h"

#include <stdio.h>

static status json_bytes(size_t size) {
    json text = {.type = JSON_STRING, .text = padded("", 'x', size - strlen("\"\""))};
    return print_json(&text, &test_error);
}

static status line_bytes(size_t size) {
    json *object = test_json("{'k':''}");
    json_first(object)->text = padded("", 'x', size - strlen("k  "));
    return print_object(&(invocation){0}, object, &test_error);
}

Test(heavy, output_bytes) {
    cr_assert_not_null(freopen("/dev/null", "w", stdout));
    ASSERT_LIMIT(json_bytes, 1024 * MIB, ERR_LIMIT, "the output is over the size limit");
    ASSERT_LIMIT(line_bytes, 1024 * MIB, ERR_LIMIT, "the output is over the size limit");
}
