#include "datafile/fixtures.h"

#define STRING "'1':6,'6':0"
#define NONE "-..-"

Test(footer_bounds, from_parquet) {
    static const struct {
        const char *why, *type, *element, *chunks, *bounds;
    } cases[] = {
        {"row groups merge in signed order", "int", "'1':1",
         "[{'12':{'6':'#01000000','5':'#05000000'}},{'12':{'6':'#ffffffff','5':'#02000000'}}]",
         "ffffffff..05000000"},
        {"one group without statistics", "int", "'1':1",
         "[{'12':{'6':'#01000000','5':'#05000000'}},{}]", NONE},
        {"a group of nulls needs none", "int", "'1':1,'3':1",
         "[{'12':{'3':10}},{'12':{'3':0,'6':'#01000000','5':'#05000000'}}]", "01000000..05000000"},
        {"promoted", "long", "'1':1", "[{'12':{'6':'#feffffff','5':'#05000000'}}]",
         "feffffffffffffff..0500000000000000"},
        {"reversed", "int", "'1':1", "[{'12':{'6':'#05000000','5':'#01000000'}}]", NONE},
        {"a wrong size", "int", "'1':1", "[{'12':{'6':'#01','5':'#05'}}]", NONE},
        {"only a minimum", "int", "'1':1", "[{'12':{'6':'#01000000'}}]", NONE},
        {"legacy integers are in order", "int", "'1':1",
         "[{'12':{'2':'#01000000','1':'#05000000'}}]", "01000000..05000000"},
        {"legacy strings are not", "string", STRING, "[{'12':{'2':'a','1':'b'}}]", NONE},
        {"milliseconds", "timestamptz", "'1':2,'6':9",
         "[{'12':{'6':'#ffffffffffffffff','5':'#0100000000000000'}}]",
         "18fcffffffffffff..e803000000000000"},
        {"zeros widen", "float", "'1':4", "[{'12':{'9':0,'6':'#00000000','5':'#00000080'}}]",
         "00000080..00000000"},
        {"no count of NaNs", "float", "'1':4", "[{'12':{'6':'#0000803f','5':'#0000803f'}}]", NONE},
        {"no count of nulls", "int", "'1':1,'3':1", "[{'12':{'6':'#01000000','5':'#05000000'}}]",
         NONE},
        {"legacy floats", "float", "'1':4", "[{'12':{'9':0,'2':'#0000803f','1':'#0000803f'}}]",
         NONE},
        {"NaN", "float", "'1':4", "[{'12':{'9':1,'6':'#0000803f','5':'#0000c07f'}}]", NONE},
        {"float as double", "double", "'1':4", "[{'12':{'9':0,'6':'#0000803f','5':'#0000807f'}}]",
         "000000000000f03f..000000000000f07f"},
        {"decimals shrink", "decimal(12,2)", "'1':7,'2':4,'6':5,'7':2,'8':9",
         "[{'12':{'6':'#ffffff6a','5':'#00000080'}}]", "ff6a..0080"},
        {"a long string is cut and raised", "string", STRING,
         "[{'12':{'6':'aaaaaaaaaaaaaaaaz','5':'bbbbbbbbbbbbbbbbz'}}]",
         "61616161616161616161616161616161..62626262626262626262626262626263"},
        {"the empty string is a bound", "string", STRING, "[{'12':{'6':'','5':'a'}}]", "..61"},
        {"half a character", "string", STRING, "[{'12':{'6':'a','5':'#c3'}}]", NONE},
        {"UUIDs have two orders", "uuid", "'1':7,'2':16,'10':{'14':{}}",
         "[{'12':{'6':'aaaaaaaaaaaaaaaa','5':'#ff000000000000000000000000000000'}}]", NONE},
        {"int96 has none", "timestamptz", "'1':3",
         "[{'12':{'6':'aaaaaaaaaaaa','5':'bbbbbbbbbbbb'}}]", NONE},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        slice file = parquet_file(parquet_column(cases[i].element, cases[i].chunks));
        const char *found = bounds_in(table_of(cases[i].type), file);
        cr_expect_str_eq(found, cases[i].bounds, "%s: %s", cases[i].why, found);
    }
}

static slice with_member(const char *metadata, const char *key, const char *value) {
    json *tree = test_json(metadata);
    json_set(tree, key, json_first(test_json(TEXT("[%s]", value))));
    return parquet_file(test_json_text(tree));
}

Test(footer_bounds, need_a_declared_order_that_the_writer_kept) {
    const char *text = parquet_column(STRING, "[{'12':{'6':'a','5':'b'}}]");
    cr_expect_str_eq(bounds_in(table_of("string"), parquet_file(text)), "61..62");
    cr_expect_str_eq(bounds_in(table_of("string"), with_member(text, "7", "[]")), NONE);
    cr_expect_str_eq(bounds_in(table_of("string"), with_member(text, "7", "[{'9':{}}]")), NONE);

    const char *decimal =
        parquet_column("'1':7,'2':1,'6':5,'7':0,'8':2", "[{'12':{'6':'#01','5':'#02'}}]");
    slice old = with_member(decimal, "6", "'parquet-cpp version 1.5.1'");
    slice recent = with_member(decimal, "6", "'parquet-cpp-arrow version 4.0.0'");
    cr_expect_str_eq(bounds_in(table_of("decimal(2,0)"), old), NONE);
    cr_expect_str_eq(bounds_in(table_of("decimal(2,0)"), recent), "01..02");
}

Test(footer_bounds, are_dropped_for_writers_known_to_get_them_wrong) {
    const char *chunks = "[{'12':{'3':0,'6':'a','5':'a'}}]", *decimal = "'1':7,'2':1,'6':5,'8':2";
    const struct {
        const char *writer, *type, *element, *bounds;
        int64_t nulls;
    } cases[] = {
        {"parquet-cpp version 1.5.1", "string", STRING, NONE, ABSENT},
        {"parquet-cpp-arrow version 5.0.0", "string", STRING, NONE, ABSENT},
        {"parquet-cpp-arrow version 10.0.1", "string", STRING, NONE, 0},
        {"parquet-cpp-arrow version 11.0.0", "string", STRING, "61..61", 0},
        {"Arrow2 - Native Rust implementation of Arrow", "string", STRING, NONE, 0},
        {"Polars", "string", STRING, "61..61", 0},
        {"Polars", "decimal(2,0)", decimal, NONE, 0},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        slice file = with_member(parquet_column(TEXT("'3':1,%s", cases[i].element), chunks), "6",
                                 TEXT("'%s'", cases[i].writer));
        cr_expect_str_eq(bounds_in(table_of(cases[i].type), file), cases[i].bounds, "case %zu", i);
        bound_files bound;
        ASSERT_OK(bind_slice(table_of(cases[i].type), file, &bound));
        cr_expect_eq(bound.files->columns->null_count, cases[i].nulls, "case %zu", i);
    }
}

Test(footer_bounds, of_unsigned_columns_are_read_as_unsigned) {
    table_metadata *table = table_of("long");
    pairs_add(&test_scope, &table->properties, READERS_PROPERTY, " ClickHouse ");
    const char *uint32 = "'1':1,'6':13", *uint64 = "'1':2,'6':14";
    slice large =
        parquet_file(parquet_column(uint32, "[{'12':{'6':'#01000000','5':'#ffffffff'}}]"));
    cr_expect_str_eq(bounds_in(table, large), "0100000000000000..ffffffff00000000");
    slice legacy =
        parquet_file(parquet_column(uint32, "[{'12':{'2':'#01000000','1':'#02000000'}}]"));
    cr_expect_str_eq(bounds_in(table, legacy), NONE);

    bound_files bound;
    ASSERT_FAILS(bind_slice(table_of("long"), large, &bound), ERR_INVALID, "as negative");
    ASSERT_FAILS(bind_slice(table_of("long"), legacy, &bound), ERR_INVALID, "as negative");
    const char *huge = "[{'12':{'6':'#0000000000000000','5':'#0000000000000080'}}]";
    ASSERT_FAILS(bind_slice(table, parquet_file(parquet_column(uint64, huge)), &bound), ERR_INVALID,
                 "too large");
    ASSERT_FAILS(bind_slice(table, parquet_file(parquet_column(uint64, "[{}]")), &bound),
                 ERR_INVALID, "no statistics");
}

Test(footer_bounds, show_values_that_the_type_cannot_hold) {
    bound_files bound;
    slice decimal = parquet_file(
        parquet_column("'1':1,'6':5,'8':2", "[{'12':{'2':'#00000000','1':'#64000000'}}]"));
    ASSERT_FAILS(bind_slice(table_of("decimal(2,0)"), decimal, &bound), ERR_INVALID, "too large");
    ASSERT_OK(bind_slice(table_of("decimal(3,0)"), decimal, &bound));
    slice millis = parquet_file(parquet_column(
        "'1':2,'6':9", "[{'12':{'6':'#0000000000000000','5':'#0000000000000010'}}]"));
    ASSERT_FAILS(bind_slice(table_of("timestamptz"), millis, &bound), ERR_INVALID, "too large");
}

Test(footer_bounds, from_orc) {
    const char *decimal = "'1':14,'5':9,'6':2", *cpp = ",'9':1";
    const struct {
        const char *why, *type, *orc_type, *stats, *more;
        int version;
        const char *bounds;
    } cases[] = {
        {"integers", "int", "'1':3", "'2':{'1z':-1,'2z':2}", "", 9, "ffffffff..02000000"},
        {"some true", "boolean", "'1':0", "'5':{'1':3}", "", 9, "00..01"},
        {"all true", "boolean", "'1':0", "'5':{'1':10}", "", 9, "01..01"},
        {"a sum", "float", "'1':5", "'3':{'1':0.0,'2':1.0,'3':4.0}", "", 9, "00000080..0000803f"},
        {"a NaN in the sum", "float", "'1':5", "'3':{'1':0.0,'2':1.0,'3':null}", "", 9, NONE},
        {"trimmed decimals", "decimal(9,2)", decimal, "'6':{'1':'-1.5','2':'2'}", "", 7,
         "ff6a..00c8"},
        {"too fine", "decimal(9,2)", decimal, "'6':{'1':'1.501','2':'2'}", "", 7, NONE},
        {"an exponent", "decimal(9,2)", decimal, "'6':{'1':'1','2':'2E+3'}", "", 7, NONE},
        {"old Java decimals", "decimal(9,2)", decimal, "'6':{'1':'1','2':'2'}", "", 6, NONE},
        {"strings", "string", "'1':7", "'4':{'1':'a','2':'b'}", "", 1, "61..62"},
        {"old Java strings", "string", "'1':7", "'4':{'1':'a','2':'b'}", "", 0, NONE},
        {"a NUL", "string", "'1':7", "'4':{'1':'#610062','2':'b'}", cpp, 6, NONE},
        {"Julian days", "date", "'1':15", "'7':{'1z':-200000,'2z':0}", "", 9, NONE},
        {"proleptic days", "date", "'1':15", "'7':{'1z':-200000,'2z':0}", ",'11':2", 9,
         "c0f2fcff..00000000"},
        {"whole milliseconds", "timestamp", "'1':9", "'9':{'3z':0,'4z':1}", cpp, 6,
         "0000000000000000..cf07000000000000"},
        {"nanoseconds", "timestamp", "'1':9", "'9':{'3z':0,'4z':0,'5':2000,'6':3001}", cpp, 6,
         "0100000000000000..0300000000000000"},
        {"before 1970", "timestamp", "'1':9", "'9':{'3z':-1000,'4z':-1000,'6':1}", cpp, 6,
         "807be1ffffffffff..0000000000000000"},
        {"a shifted zone", "timestamp", "'1':9", "'9':{'3z':0,'4z':1}", ",'9':1,'12':'1.7.3'", 6,
         NONE},
        {"local time only", "timestamp", "'1':9", "'9':{'1z':0,'2z':1}", "", 9, NONE},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        slice file = orc_column(cases[i].orc_type, cases[i].stats, cases[i].more, cases[i].version);
        const char *found = bounds_in(table_of(cases[i].type), file);
        cr_expect_str_eq(found, cases[i].bounds, "%s: %s", cases[i].why, found);
    }
}

Test(footer_bounds, orc_counts_that_contradict_each_other_are_dropped) {
    static const struct {
        const char *why, *stats;
        int64_t nulls;
    } cases[] = {
        {"all null", "{'1':10},{'1':0,'10':1}", 10},
        {"some null", "{'1':10},{'1':7}", 3},
        {"no row index", "{'1':0,'10':0},{'1':0,'10':0}", ABSENT},
        {"no row index, and no flags", "{'1':0},{'1':0}", ABSENT},
        {"one column left blank", "{'1':10},{'1':0,'10':0}", ABSENT},
        {"more values than rows", "{'1':10},{'1':11}", ABSENT},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        slice file = orc_file(TEXT("{'3':{'1':3,'3':9,'5':10},'4':[{'1':12,'2':1,'3':'c'},{'1':3}],"
                                   "'6':10,'7':[%s]}",
                                   cases[i].stats),
                              9);
        bound_files bound;
        ASSERT_OK(bind_slice(table_of("int"), file, &bound));
        cr_expect_eq(bound.files->columns->null_count, cases[i].nulls, "%s", cases[i].why);
    }
}

Test(footer_bounds, follow_the_metrics_modes) {
    slice file = parquet_file(parquet_column(STRING, "[{'12':{'6':'abc','5':'abd'}}]"));
    const char *field = "{'id':1,'name':'c','required':false,'type':'string'}";
    static const char *const cases[][2] = {
        {"'write.metadata.metrics.default':'counts'", NONE},
        {"'write.metadata.metrics.default':' Truncate(2) '", "6162..6163"},
        {"'write.metadata.metrics.default':'truncate(0)'", "616263..616264"},
        {"'write.metadata.metrics.default':'none','write.metadata.metrics.column.c':'full'",
         "616263..616264"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        cr_expect_str_eq(bounds_in(table_with(field, "", cases[i][0]), file), cases[i][1]);

    static const char *const silent[] = {
        "'write.metadata.metrics.column.c':'none'",
        "'write.metadata.metrics.max-inferred-column-defaults':'0'"};
    for (size_t i = 0; i < COUNT_OF(silent); i++) {
        bound_files bound;
        ASSERT_OK(bind_slice(table_with(field, "", silent[i]), file, &bound));
        cr_expect_eq(bound.files->column_count, 0);
    }
}

Test(footer_bounds, come_with_counts_and_splits) {
    bound_files bound;
    const char *optional = "'1':1,'3':1";
    slice file = parquet_file(parquet_column(optional, "[{'12':{'3':2}},{'12':{'3':3}}]"));
    ASSERT_OK(bind_slice(table_of("int"), file, &bound));
    const data_file *entry = bound.files;
    cr_expect(entry->record_count == 20 && entry->size == (int64_t)file.size);
    cr_expect(entry->split_count == 2 && entry->split_offsets[1] == 12);
    const column_stats *c = entry->columns;
    cr_expect(c->value_count == 20 && c->null_count == 5 && c->size == 16 &&
              c->nan_count == ABSENT);

    file = parquet_file(parquet_column(optional, "[{'12':{'3':2},'9':20},{}]"));
    ASSERT_OK(bind_slice(table_of("int"), file, &bound));
    cr_expect(bound.files->columns->null_count == ABSENT && bound.files->split_count == 0);
}

Test(footer_bounds, prove_a_partition_or_refuse_the_file) {
    static const struct {
        const char *type, *element, *transform, *stats, *value, *refusal;
    } cases[] = {
        {"int", "'1':1", "truncate[10]", "'3':0,'6':'#0a000000','5':'#13000000'", "0a000000", NULL},
        {"int", "'1':1", "truncate[10]", "'3':0,'6':'#0a000000','5':'#14000000'", NULL, "spans"},
        {"int", "'1':1", "identity", "'3':1,'6':'#0a000000','5':'#0a000000'", NULL, "both nulls"},
        {"int", "'1':1", "identity", "'6':'#0a000000','5':'#0a000000'", NULL, "no null count"},
        {"int", "'1':1", "identity", "'3':0", NULL, "no usable bounds"},
        {"int", "'1':1", "identity", "'3':10", "-", NULL},
        {"int", "'1':1", "void", "'3':1", "-", NULL},
        {"int", "'1':1", "bucket[16]", "'3':0,'6':'#22000000','5':'#22000000'", "03000000", NULL},
        /* 1 and 2 share a bucket. So do 3 and 34, but not all that lies between them. */
        {"int", "'1':1", "bucket[16]", "'3':0,'6':'#01000000','5':'#02000000'", "04000000", NULL},
        {"int", "'1':1", "bucket[16]", "'3':0,'6':'#03000000','5':'#22000000'", NULL, "buckets"},
        {"float", "'1':4", "identity", "'3':0,'6':'#0000803f','5':'#0000803f'", NULL, "NaN"},
        {"float", "'1':4", "identity", "'3':0,'9':0,'6':'#0000803f','5':'#0000803f'", "0000803f",
         NULL},
        {"float", "'1':4", "identity", "'3':0,'9':0,'6':'#00000000','5':'#00000000'", NULL, "-0.0"},
        {"string", STRING, "identity", "'3':0,'6':'','5':''", "", NULL},
        {"string", STRING, "identity", "'3':0,'6':'#ff','5':'#ff'", NULL, "not UTF-8"},
        {"timestamptz", "'1':2,'6':9", "day",
         "'3':0,'6':'#feffffffffffffff','5':'#ffffffffffffffff'", "ffffffff", NULL},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        table_metadata *table = table_with(
            TEXT("{'id':1,'name':'c','required':false,'type':'%s'}", cases[i].type),
            TEXT("{'source-id':1,'field-id':1000,'name':'p','transform':'%s'}", cases[i].transform),
            "'write.metadata.metrics.default':'none'");
        slice file = parquet_file(parquet_column(TEXT("'3':1,%s", cases[i].element),
                                                 TEXT("[{'12':{%s}}]", cases[i].stats)));
        bound_files bound;
        if (cases[i].refusal) {
            ASSERT_FAILS(bind_slice(table, file, &bound), ERR_INVALID, cases[i].refusal);
            continue;
        }
        ASSERT_OK(bind_slice(table, file, &bound));
        cr_expect_str_eq(hex_of(bound.files->partition->value), cases[i].value, "case %zu", i);
    }
}
