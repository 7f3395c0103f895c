#include "clickhouse/expression.h"
#include "plan/prune.h"
#include "support.h"

enum {
    ID_N = 1,
    ID_REAL = 3,
    ID_AT = 4,
    PARTITION_ID = 1000
};

static status parse(const char *text, const filter **out) {
    static schema columns;
    ASSERT_OK(schema_parse(
        &test_scope,
        test_json("{'type':'struct','schema-id':0,'fields':["
                  "{'id':1,'name':'n','required':false,'type':'long'},"
                  "{'id':2,'name':'a `b','required':false,'type':'string'},"
                  "{'id':3,'name':'real','required':false,'type':'double'},"
                  "{'id':4,'name':'at','required':false,'type':'timestamptz'},"
                  "{'id':5,'name':'price','required':false,'type':'decimal(9,2)'},"
                  "{'id':6,'name':'date','required':false,'type':'date'},"
                  "{'id':7,'name':'ok','required':false,'type':'boolean'},"
                  "{'id':8,'name':'key','required':false,'type':'uuid'},"
                  "{'id':9,'name':'s','required':false,'type':{'type':'struct','fields':["
                  "{'id':10,'name':'x','required':true,'type':'long'}]}}]}"),
        &columns, &test_error));
    return filter_parse(&test_scope, slice_of(text), &columns, out, &test_error);
}

static const filter *parsed(const char *text) {
    const filter *where = NULL;
    ASSERT_OK(parse(text, &where));
    return where;
}

Test(filter, is_written_anew) {
    static const char *const cases[][2] = {
        {"n=1 or n<-2 AND not ok", "((`n` = 1) OR ((`n` < -2) AND (NOT (`ok` = true))))"},
        {"\t5 <= n\r\n", "(`n` >= 5)"},
        {"n not in (1,2)", "(NOT (`n` IN (1, 2)))"},
        {"n between 1 and 2", "((`n` >= 1) AND (`n` <= 2))"},
        {"`a ``b` <> 'it''s \\x00); --'", "(NOT (`a \\`b` = 'it\\'s \\x00); --'))"},
        {"s.x is not null", "(NOT (tupleElement(`s`, 'x') IS NULL))"},
        {"price > -0.5", "(`price` > toDecimal128('-0.50', 2))"},
        {"real = 25e-2", "(`real` = 2.5000000000000000e-01)"},
        {"date = DATE '1969-12-31'", "(`date` = toDate32('1969-12-31'))"},
        {"at < '1970-01-01T01:00:01.5+01:00'",
         "(`at` < fromUnixTimestamp64Micro(toInt64(1500000), 'UTC'))"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        buf sql = buf_make(&test_scope, KIB);
        ASSERT_OK(clickhouse_filter(&sql, parsed(cases[i][0]), &test_error));
        cr_expect_str_eq(sql.data, cases[i][1]);
    }
    cr_expect_null(parsed(" \n"));
}

Test(filter, names_what_is_wrong) {
    static const char *const cases[][2] = {
        {"n = 1; DROP TABLE t", "the end at position 6"},
        {"n = 1 -- comment", "position 7"},
        {"n = (SELECT 1)", "expected a number"},
        {"n = NULL", "IS NULL"},
        {"n IN ()", "expected a number"},
        {"(n = 1", "expected ) at the end"},
        {"n", "expected a comparison"},
        {"sleep(3) = 0", "is a function"},
        {"prize = 1", "did you mean 'price'"},
        {"`a ``b` = 'open\\'", "not closed"},
        {"`a ``b` = 5", "quoted value"},
        {"n = 1.5", "not a value of type long"},
        {"n = 9223372036854775808", "not a value of type long"},
        {"price = 0.125", "not a value of type decimal"},
        {"price = 1000000000000000000000000000000000000", "not a value of type decimal"},
        {"real = 1e999", "not a value of type double"},
        {"date = '2023-02-29'", "not a value of type date"},
        {"at = '2024-01-01 00:00:00.0000001'", "not a value of type timestamptz"},
        {"key = 'abc'", "not a value of type uuid"},
    };
    const filter *where = NULL;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        ASSERT_FAILS(parse(cases[i][0], &where), ERR_INVALID, cases[i][1]);
    ASSERT_FAILS(parse("s IS NULL", &where), ERR_UNSUPPORTED, "struct");
    ASSERT_FAILS(parse("key < 'abc'", &where), ERR_UNSUPPORTED, "order");
}

Test(filter, has_limits) {
    const filter *where = NULL;
    buf text = buf_make(&test_scope, MIB);
    for (int i = 0; i < FILTER_MOST_DEPTH; i++)
        buf_text(&text, "NOT (");
    ASSERT_FAILS(parse(text.data, &where), ERR_LIMIT, "nested");
    buf_truncate(&text, 0);
    buf_text(&text, "ok");
    while (text.size + strlen(" OR ok") <= FILTER_MOST_BYTES)
        buf_text(&text, " OR ok");
    cr_expect_gt(parsed(text.data)->operands.count, FILTER_MOST_DEPTH);
    buf_text(&text, " OR ok");
    ASSERT_FAILS(parse(text.data, &where), ERR_LIMIT, "longer");
}

static slice encoded(scalar value) {
    slice bytes;
    ASSERT_OK(scalar_encode(&test_scope, &value, &bytes, &test_error));
    return bytes;
}

static slice number(type_kind kind, int64_t value) {
    return encoded((scalar){.kind = kind, .integer = value});
}

static bool stats_match(const char *text, const column_stats *stats) {
    data_file file = data_file_make();
    file.record_count = 10;
    file.columns = stats;
    file.column_count = 1;
    return file_may_match(parsed(text), NULL, &file);
}

Test(prune, by_bounds_and_null_counts) {
    column_stats stats = column_stats_make(ID_N);
    cr_expect(stats_match("n = 1 AND n IS NULL", &stats), "unknown statistics prove nothing");
    stats.null_count = 0;
    stats.lower = number(TYPE_INT, 10); /* from before the column was widened */
    stats.upper = number(TYPE_INT, 20);
    const char *kept[] = {"n <= 10", "n >= 20", "n IN (1, 15)", "n != 10", "n < 1 OR ok"};
    const char *dropped[] = {"n < 10",    "n > 20",      "n IN (9, 21)",
                             "n IS NULL", "NOT n <= 20", "NOT (n > 1 OR ok)"};
    for (size_t i = 0; i < COUNT_OF(kept); i++)
        cr_expect(stats_match(kept[i], &stats), "%s", kept[i]);
    for (size_t i = 0; i < COUNT_OF(dropped); i++)
        cr_expect_not(stats_match(dropped[i], &stats), "%s", dropped[i]);
    stats.upper = stats.lower;
    cr_expect_not(stats_match("n != 10", &stats));
    stats.upper = slice_of("odd");
    cr_expect(stats_match("n > 20", &stats), "a damaged bound proves nothing");
    stats.null_count = 10;
    cr_expect_not(stats_match("n IS NOT NULL OR n != 1", &stats));
}

Test(prune, nan_and_negative_zero_as_in_sql) {
    column_stats stats = column_stats_make(ID_REAL);
    stats.lower = stats.upper = encoded((scalar){.kind = TYPE_DOUBLE, .real = -0.0});
    cr_expect(stats_match("real >= 0", &stats));
    cr_expect_not(stats_match("real > 0", &stats));
    cr_expect(stats_match("NOT real <= 0", &stats));
    stats.nan_count = 0;
    cr_expect_not(stats_match("NOT real <= 0", &stats));
}

Test(prune, a_required_field_of_a_null_struct_is_null_not_zero) {
    column_stats stats = column_stats_make(10);
    stats.lower = stats.upper = number(TYPE_LONG, 5);
    stats.null_count = 0; /* some writers count only the field's own nulls */
    cr_expect(!stats_match("s.x = 0", &stats));
    cr_expect(stats_match("s.x IS NULL", &stats));
}

/* The manifest that holds just this file must be judged like the file. */
static bool partition_matches(const char *text, int32_t source, const char *function, slice value) {
    partition_field field = {source, PARTITION_ID, "p", transform_parse(function)};
    partition_spec spec = {0, &field, 1};
    data_file file = data_file_make();
    file.partition = &(partition_value){PARTITION_ID, value};
    file.partition_count = 1;
    manifest_file row = manifest_file_make();
    row.partitions = &(partition_summary){!value.data, 0, value, value};
    row.partition_count = 1;
    bool matches = file_may_match(parsed(text), &spec, &file);
    if (value.data)
        cr_expect_eq(manifest_may_match(parsed(text), &spec, &row), matches, "%s", text);
    return matches;
}

Test(prune, by_partition) {
    slice day = number(TYPE_DATE, 19782), bucket = number(TYPE_INT, 2017239379 % 16);
    cr_expect(partition_matches("at > '2024-02-29 23:00'", ID_AT, "day", day));
    cr_expect(partition_matches("at != '2024-02-29'", ID_AT, "day", day));
    cr_expect(partition_matches("at <= '2024-02-29'", ID_AT, "day", day));
    cr_expect_not(partition_matches("at < '2024-02-29'", ID_AT, "day", day));
    cr_expect_not(partition_matches("at >= '2024-03-01'", ID_AT, "day", day));
    cr_expect(partition_matches("n = 34 AND n > 99", ID_N, "bucket[16]", bucket));
    cr_expect_not(partition_matches("n = 35", ID_N, "bucket[16]", bucket));
    cr_expect(partition_matches("n > 18", ID_N, "truncate[10]", number(TYPE_LONG, 10)));
    cr_expect_not(partition_matches("n > 19", ID_N, "truncate[10]", number(TYPE_LONG, 10)));
    cr_expect(partition_matches("n = 35", ID_N, "zorder", bucket));
    cr_expect(partition_matches("n = 35", ID_N, "void", (slice){0}));
    cr_expect_not(partition_matches("n = 35", ID_N, "identity", (slice){0}));
    cr_expect(partition_matches("n IS NULL", ID_N, "identity", (slice){0}));
}
