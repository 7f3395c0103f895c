#include "rest/table_ref.h"
#include "support.h"

static table_ref parsed(const char *text) {
    table_ref ref;
    ASSERT_OK(table_ref_parse(&test_scope, slice_of(text), &ref, &test_error));
    return ref;
}

Test(table_ref, has_every_part) {
    table_ref ref = parsed(" prod:shop.eu.`a.b ``c\\n`@release-1.2 ");
    cr_assert_str_eq(ref.catalog, "prod");
    cr_assert_eq(ref.id.levels.count, 2);
    cr_assert_str_eq(ref.id.levels.items[1], "eu");
    cr_assert_str_eq(ref.id.name, "a.b `c\n");
    cr_assert_str_eq(ref.ref, "release-1.2");
    cr_assert_eq(ref.snapshot_id, -1);
}

Test(table_ref, a_number_is_a_snapshot_unless_quoted) {
    cr_assert_eq(parsed("a.b@9223372036854775807").snapshot_id, INT64_MAX);
    table_ref tagged = parsed("a.b@`2026`");
    cr_assert_str_eq(tagged.ref, "2026");
    cr_assert_str_eq(table_ref_text(&test_scope, &tagged), "a.b@`2026`");
}

Test(table_ref, bad_ones_say_why) {
    const char *cases[][2] = {{"", "empty"},
                              {"orders", "namespace is missing"},
                              {"a..b", "empty"},
                              {"a.b@", "empty"},
                              {"a.`b", "not closed"},
                              {"a.b c", "unexpected text"},
                              {"a.b:c.d", "unexpected text"},
                              {"a.\xff", "not UTF-8"},
                              {"a.b@9223372036854775808", "not a snapshot id"}};
    table_ref ref;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        ASSERT_FAILS(table_ref_parse(&test_scope, slice_of(cases[i][0]), &ref, &test_error),
                     ERR_INVALID, cases[i][1]);
    ASSERT_FAILS(table_ref_parse(&test_scope, (slice){"a.b\0c", 5}, &ref, &test_error), ERR_INVALID,
                 "NUL");
}

static bool matches(const char *patterns, const char *table) {
    table_ref ref = parsed(table);
    bool result = false;
    ASSERT_OK(table_id_matches(patterns, &ref.id, &result, &test_error));
    return result;
}

Test(table_ref, patterns_match_whole_parts) {
    cr_assert(matches("*", "a.b"));
    cr_assert(matches("x.y, shop.*", "shop.eu.orders"));
    cr_assert(matches("`a,b`.c", "`a,b`.c"));
    cr_assert_not(matches("", "a.b"));
    cr_assert_not(matches("shop.*", "shops.orders"));
    cr_assert_not(matches("shop.*", "`shop.eu`.orders"));
    cr_assert_not(matches("shop.eu.*", "shop.eu"));
    cr_assert_not(matches("shop.eu", "shop.eu.orders"));
    cr_assert_not(matches("shop.`*`", "shop.orders"));
    bool result = false;
    ASSERT_FAILS(table_id_matches("shop.ord*", &(table_id){0}, &result, &test_error), ERR_INVALID,
                 "bad pattern");
}
