#include "cli/setup/formats.h"
#include "support.h"

Test(java_properties, an_escaped_blank_at_the_end_does_not_continue_the_line) {
    pairs found = {0};
    slice text = slice_of("a=\\ \nb=x\\  \r\nc=y\\\\ \nd=1\\\r\n  2\n");
    ASSERT_OK(read_properties(&test_scope, text, &found, &test_error));
    cr_assert_eq(found.count, 4);
    cr_assert_str_eq(pairs_get(&found, "a"), " ");
    cr_assert_str_eq(pairs_get(&found, "b"), "x ");
    cr_assert_str_eq(pairs_get(&found, "c"), "y\\");
    cr_assert_str_eq(pairs_get(&found, "d"), "12");
}
