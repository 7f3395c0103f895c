#include "iceberg/filter_time.h"
#include "support.h"

static const int64_t now_s = 1711891845; /* 2024-03-31T13:30:45Z */

static status read_time(const char *text, const filter_token **value) {
    token_reader in;
    TRY(token_reader_open(&test_scope, slice_of(text), &in, &test_error));
    cr_assert(relative_time_is_next(&in));
    return relative_time_read(&in, now_s, value);
}

Test(filter_time, follows_the_calendar) {
    static const char *const cases[][2] = {
        {"now()", "2024-03-31T13:30:45.000Z"},
        {"NOW ( ) - interval 90 Minutes", "2024-03-31T12:00:45.000Z"},
        {"now() - INTERVAL '7' DAY + INTERVAL '15 seconds'", "2024-03-24T13:31:00.000Z"},
        {"now() - INTERVAL 1 MONTH", "2024-02-29T13:30:45.000Z"},
        {"today() - INTERVAL 13 MONTH", "2023-02-28"},
        {"today() + INTERVAL 1 QUARTER - INTERVAL -1 WEEK", "2024-07-07"},
        {"today() - INTERVAL 1 HOUR", "2024-03-30T23:00:00.000Z"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const filter_token *value = NULL;
        ASSERT_OK(read_time(cases[i][0], &value));
        cr_expect_str_eq(value->text.data, cases[i][1]);
    }
}

Test(filter_time, names_what_is_wrong) {
    static const char *const cases[][2] = {
        {"now('UTC')", "expected )"},
        {"now() - 7", "expected INTERVAL"},
        {"now() - INTERVAL 1.5 DAY", "a whole number"},
        {"now() - INTERVAL 1 FORTNIGHT", "WEEK"},
        {"now() - INTERVAL '1 day 2 hours'", "the interval's end"},
        {"now() + INTERVAL 1000000000 YEAR", "outside the years"},
        {"now() - INTERVAL 1000000000 WEEK", "outside the years"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const filter_token *value = NULL;
        cr_expect_eq(read_time(cases[i][0], &value), ERR_INVALID, "%s", cases[i][0]);
        cr_expect_not_null(strstr(test_error.message, cases[i][1]), "%s", test_error.message);
    }
}

Test(filter_time, suits_only_dates_and_timestamps) {
    const filter_token *value = NULL;
    schema_field date = {.name = "d", .type.kind = TYPE_DATE};
    schema_field text = {.name = "s", .type.kind = TYPE_STRING};
    ASSERT_OK(read_time("today()", &value));
    ASSERT_OK(relative_time_check(value, &date, &test_error));
    cr_expect_eq(relative_time_check(value, &text, &test_error), ERR_INVALID);
    ASSERT_OK(read_time("now()", &value));
    cr_expect_eq(relative_time_check(value, &date, &test_error), ERR_INVALID);
}
