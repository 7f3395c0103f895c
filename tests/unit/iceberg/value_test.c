#include "iceberg/transform.h"
#include "support.h"

#include <math.h>
#include <time.h>

#define BYTES(literal) ((slice){literal, sizeof(literal) - 1})
#define INTEGER(type, number) ((scalar){.kind = (type), .integer = (number)})
#define REAL(type, number) ((scalar){.kind = (type), .real = (number)})
#define DECIMAL(number) ((scalar){.kind = TYPE_DECIMAL, .decimal = (number)})
#define TEXT(type, literal) ((scalar){.kind = (type), .bytes = BYTES(literal)})

Test(value, encodings_round_trip) {
    const struct {
        scalar value;
        slice encoded;
    } cases[] = {
        {INTEGER(TYPE_BOOLEAN, 1), BYTES("\1")},
        {INTEGER(TYPE_INT, -2), BYTES("\xfe\xff\xff\xff")},
        {INTEGER(TYPE_DATE, 258), BYTES("\2\1\0\0")},
        {INTEGER(TYPE_TIMESTAMP_NS, INT64_MIN), BYTES("\0\0\0\0\0\0\0\x80")},
        {REAL(TYPE_FLOAT, 1.0), BYTES("\0\0\x80\x3f")},
        {REAL(TYPE_DOUBLE, -0.0), BYTES("\0\0\0\0\0\0\0\x80")},
        {DECIMAL(0), BYTES("\0")},
        {DECIMAL(127), BYTES("\x7f")},
        {DECIMAL(128), BYTES("\0\x80")},
        {DECIMAL(-128), BYTES("\x80")},
        {DECIMAL(-129), BYTES("\xff\x7f")},
        {DECIMAL((int128)1 << 126), BYTES("\x40\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0")},
        {TEXT(TYPE_STRING, ""), BYTES("")},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        slice encoded;
        scalar back;
        ASSERT_OK(scalar_encode(&test_scope, &cases[i].value, &encoded, &test_error));
        cr_assert(encoded.data && slice_equal(encoded, cases[i].encoded), "case %zu", i);
        ASSERT_OK(
            scalar_decode(&(data_type){.kind = cases[i].value.kind}, encoded, &back, &test_error));
        cr_assert_eq(scalar_compare(&back, &cases[i].value), 0, "case %zu", i);
    }
}

static status decode(type_kind kind, slice bytes, scalar *out) {
    return scalar_decode(&(data_type){.kind = kind}, bytes, out, &test_error);
}

Test(value, bounds_from_before_a_promotion) {
    scalar value;
    ASSERT_OK(decode(TYPE_LONG, BYTES("\xff\xff\xff\xff"), &value));
    cr_assert_eq(value.integer, -1);
    ASSERT_OK(decode(TYPE_DOUBLE, BYTES("\0\0\x80\x3f"), &value));
    cr_assert_eq(value.real, 1.0);
    ASSERT_OK(decode(TYPE_TIMESTAMP, BYTES("\1\0\0\0"), &value));
    cr_assert_eq(value.integer, 86400000000);
}

Test(value, wrong_sizes_are_refused) {
    scalar value;
    ASSERT_FAILS(decode(TYPE_INT, BYTES("\1\0"), &value), ERR_MALFORMED, "2 bytes");
    ASSERT_FAILS(decode(TYPE_INT, BYTES("\0\0\0\0\1\0\0\0"), &value), ERR_MALFORMED, "int");
    ASSERT_FAILS(decode(TYPE_DECIMAL, BYTES("12345678901234567"), &value), ERR_MALFORMED, "17");
    ASSERT_FAILS(decode(TYPE_VARIANT, BYTES("x"), &value), ERR_UNSUPPORTED, "no order");
}

Test(value, order) {
    const scalar rising[] = {{.kind = TYPE_DOUBLE, .is_null = true},
                             REAL(TYPE_DOUBLE, -INFINITY),
                             REAL(TYPE_DOUBLE, -0.0),
                             REAL(TYPE_DOUBLE, 0.0),
                             REAL(TYPE_DOUBLE, INFINITY),
                             REAL(TYPE_DOUBLE, -NAN)};
    for (size_t i = 1; i < COUNT_OF(rising); i++)
        cr_assert(scalar_compare(&rising[i - 1], &rising[i]) < 0 &&
                      scalar_compare(&rising[i], &rising[i - 1]) > 0,
                  "case %zu", i);
    cr_assert(scalar_compare(&TEXT(TYPE_STRING, "z"), &TEXT(TYPE_STRING, "é")) < 0);
}

Test(value, decimal_widths) {
    cr_assert(decimal_width(2) == 1 && decimal_width(3) == 2 && decimal_width(9) == 4 &&
              decimal_width(10) == 5 && decimal_width(38) == 16);
}

Test(value, a_cut_upper_bound_is_raised) {
    const struct {
        scalar value;
        const char *upper;
    } cases[] = {
        {TEXT(TYPE_STRING, "ab"), "ab"},
        {TEXT(TYPE_STRING, "abc"), "ac"},
        {TEXT(TYPE_STRING, "ééé"), "éê"},
        {TEXT(TYPE_STRING, "a\x7fz"), "a\xc2\x80"},
        {TEXT(TYPE_STRING, "a\uD7FFz"), "a\uE000"},
        {TEXT(TYPE_STRING, "a\uFFFFz"), "a\U00010000"},
        {TEXT(TYPE_STRING, "a\U0010FFFFz"), "b"},
        {TEXT(TYPE_STRING, "\U0010FFFF\U0010FFFFz"), NULL},
        {TEXT(TYPE_STRING, "\xff\xfez"), NULL},
        {TEXT(TYPE_BINARY, "a\xffz"), "b"},
        {TEXT(TYPE_BINARY, "\xff\xffz"), NULL},
        {TEXT(TYPE_FIXED, "abc"), "abc"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        scalar upper;
        ASSERT_OK(scalar_truncate_upper(&test_scope, &cases[i].value, 2, &upper, &test_error));
        cr_assert_eq(upper.is_null, !cases[i].upper, "case %zu", i);
        cr_assert(slice_equal(upper.bytes, slice_of(cases[i].upper)), "case %zu", i);
    }
}

static status apply(const char *name, scalar value, scalar *result) {
    transform function = transform_parse(name);
    return transform_apply(&function, &value, result, &test_error);
}

Test(transform, buckets_match_the_hashes_in_the_specification) {
    const struct {
        scalar value;
        int32_t hash;
    } cases[] = {
        {INTEGER(TYPE_INT, 34), 2017239379},
        {INTEGER(TYPE_LONG, 34), 2017239379},
        {DECIMAL(1420), -500754589},
        {INTEGER(TYPE_DATE, 17486), -653330422},
        {INTEGER(TYPE_TIME, 81068000000), -662762989},
        {INTEGER(TYPE_TIMESTAMP, 1510871468000000), -2047944441},
        {INTEGER(TYPE_TIMESTAMP_NS, 1510871468000001001), -1207196810},
        {TEXT(TYPE_STRING, "iceberg"), 1210000089},
        {TEXT(TYPE_BINARY, "\0\1\2\3"), -188683207},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        scalar bucket;
        ASSERT_OK(apply("bucket[2147483647]", cases[i].value, &bucket));
        cr_assert_eq(bucket.integer, cases[i].hash & INT32_MAX, "case %zu", i);
    }
}

Test(transform, everything_rounds_down) {
    const struct {
        const char *name;
        scalar value;
        scalar result;
    } cases[] = {
        {"truncate[10]", INTEGER(TYPE_INT, -1), INTEGER(TYPE_INT, -10)},
        {"truncate[50]", DECIMAL(1065), DECIMAL(1050)},
        {"truncate[2]", TEXT(TYPE_STRING, "ééé"), TEXT(TYPE_STRING, "éé")},
        {"truncate[2]", TEXT(TYPE_BINARY, "ééé"), TEXT(TYPE_BINARY, "é")},
        {"hour", INTEGER(TYPE_TIMESTAMPTZ_NS, -1), INTEGER(TYPE_INT, -1)},
        {"day", INTEGER(TYPE_TIMESTAMP, -86400000000), INTEGER(TYPE_DATE, -1)},
        {"year", INTEGER(TYPE_DATE, -1), INTEGER(TYPE_INT, -1)},
        {"void", INTEGER(TYPE_LONG, 1), {.kind = TYPE_LONG, .is_null = true}},
        {"day", {.kind = TYPE_DATE, .is_null = true}, {.kind = TYPE_DATE, .is_null = true}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        scalar result;
        ASSERT_OK(apply(cases[i].name, cases[i].value, &result));
        cr_assert(result.kind == cases[i].result.kind &&
                      scalar_compare(&result, &cases[i].result) == 0,
                  "case %zu", i);
    }
}

Test(transform, months_agree_with_the_c_library) {
    for (int64_t day = -800000; day < 800000; day += 3) {
        struct tm date;
        scalar month = {0};
        gmtime_r(&(time_t){day * 86400}, &date);
        if (apply("month", INTEGER(TYPE_DATE, day), &month) != OK ||
            month.integer != (date.tm_year - 70) * 12 + date.tm_mon)
            cr_assert_fail("day %d", (int)day);
    }
}

Test(transform, refusals) {
    scalar result;
    ASSERT_FAILS(apply("hour", INTEGER(TYPE_DATE, 1), &result), ERR_UNSUPPORTED, "date");
    ASSERT_FAILS(apply("bucket[2]", REAL(TYPE_FLOAT, 1), &result), ERR_UNSUPPORTED, "float");
    ASSERT_FAILS(apply("zorder", INTEGER(TYPE_INT, 1), &result), ERR_UNSUPPORTED, "zorder");
    ASSERT_FAILS(apply("truncate[10]", INTEGER(TYPE_INT, INT32_MIN), &result), ERR_LIMIT, "range");
    ASSERT_FAILS(apply("truncate[10]", INTEGER(TYPE_LONG, INT64_MIN), &result), ERR_LIMIT, "range");
}
