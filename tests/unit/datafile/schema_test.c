#include "datafile/fixtures.h"

#define FIELD(id, name, type) "{'id':" #id ",'name':'" name "','required':false,'type':" type "}"
#define REQUIRED(id, name, type) "{'id':" #id ",'name':'" name "','required':true,'type':" type "}"
#define INT "'int'"

/* A file without rows, whose root has `count` children. */
static slice file_of(int count, const char *elements) {
    return parquet_file(TEXT("{'2':[{'4':'root','5':%d},%s],'3':0,'4':[]}", count, elements));
}

static table_metadata *mapped(const char *fields, const char *mapping) {
    table_metadata *table = table_with(fields, "", "");
    buf text = buf_make(&test_scope, MIB);
    json_write(&text, test_json(mapping));
    pairs_add(&test_scope, &table->properties, NAME_MAPPING_PROPERTY, text.data);
    return table;
}

static const char *mapping_for(const table_metadata *table, slice file) {
    bound_files bound;
    ASSERT_OK(bind_slice(table, file, &bound));
    return bound.name_mapping ? test_json_text(test_json(bound.name_mapping)) : "unchanged";
}

Test(footer_schema, a_mapping_is_created_only_for_files_without_ids) {
    table_metadata *table = table_with(
        FIELD(1, "a", INT) "," FIELD(
            2, "l", "{'type':'list','element-id':3,'element':'int','element-required':false}"),
        "", "");
    cr_expect_str_eq(mapping_for(table, file_of(1, "{'4':'a','1':1}")),
                     "[{'field-id':1,'names':['a']},{'field-id':2,'names':['l'],"
                     "'fields':[{'field-id':3,'names':['element']}]}]");
    cr_expect_str_eq(mapping_for(table, file_of(1, "{'4':'any','1':1,'9':1}")), "unchanged");
}

Test(footer_schema, a_mapping_keeps_aliases_and_dropped_columns) {
    const char *old = "[{'field-id':1,'names':['old']},{'field-id':9,'names':['gone']}]";
    table_metadata *table = mapped(FIELD(1, "a", INT) "," FIELD(2, "b", INT), old);
    slice file = file_of(1, "{'4':'a','1':1}");
    const char *extended = mapping_for(table, file);
    cr_expect_str_eq(extended,
                     "[{'field-id':1,'names':['old','a']},{'field-id':9,'names':['gone']},"
                     "{'field-id':2,'names':['b']}]");
    cr_expect_str_eq(mapping_for(mapped(FIELD(1, "a", INT), extended), file), "unchanged");

    bound_files bound;
    ASSERT_FAILS(bind_slice(table, file_of(1, "{'4':'old','1':1}"), &bound), ERR_INVALID,
                 "now called 'a'");
}

Test(footer_schema, a_mapping_that_cannot_serve_refuses_only_the_files_that_need_it) {
    bound_files bound;
    table_metadata *taken =
        mapped(FIELD(1, "a", INT) "," FIELD(2, "b", INT), "[{'field-id':9,'names':['a']}]");
    ASSERT_FAILS(bind_slice(taken, file_of(1, "{'4':'a','1':1}"), &bound), ERR_INVALID,
                 "another field");
    ASSERT_OK(bind_slice(taken, file_of(1, "{'4':'b','1':1}"), &bound));
    table_metadata *damaged = mapped(FIELD(1, "a", INT), "[{'names':[1]}]");
    ASSERT_FAILS(bind_slice(damaged, file_of(1, "{'4':'a','1':1}"), &bound), ERR_MALFORMED,
                 "is damaged");
    ASSERT_OK(bind_slice(damaged, file_of(1, "{'4':'a','1':1,'9':1}"), &bound));
}

Test(footer_schema, refusals_name_the_file_the_column_and_the_cause) {
    table_metadata *table = table_with(
        REQUIRED(1, "id", INT) "," FIELD(2, "total", "'decimal(9,2)'") "," FIELD(
            3, "l", "{'type':'list','element-id':4,'element':'int','element-required':false}"),
        "", "");
    static const struct {
        int count;
        const char *elements, *message;
    } cases[] = {
        {1, "{'4':'id','1':2}",
         "file:///in/part: column 'id': it is int64 in the file, but int in the table; write it as "
         "the table's type (in ClickHouse, x::Int32)"},
        {1, "{'4':'total','1':1,'6':5,'7':3,'8':9}", "x::Decimal(9, 2)"},
        {1, "{'4':'total','1':2,'6':5,'7':2,'8':10}", "is decimal(10, 2) in the file"},
        {1, "{'4':'total','1':1,'6':5,'7':2,'8':9}", "column 'id': the file lacks it"},
        {1, "{'4':'Total','1':1}", "did you mean 'total'?"},
        {1, "{'4':'something','1':1}", "column 'something': the table has no such column"},
        {2, "{'4':'id','1':1},{'4':'id','1':1}", "has it twice"},
        {2, "{'4':'id','1':1,'9':1},{'4':'total','1':1}", "has no field id, though"},
        {1, "{'4':'id','1':1,'9':4}", "no field id 4 in that place"},
        {1, "{'4':'total','1':1,'9':1}", "field id 1 is that of 'id'"},
        {1, "{'4':'l','1':5,'3':2}", "column 'l.element': it is double"},
        {1, "{'4':'l','5':1,'6':3},{'4':'element','1':1}", "a malformed list"},
        {1, "{'4':'l','5':1,'6':3},{'4':'array','5':1,'3':2},{'4':'x','1':1}", "one-field"},
        {1, "{'4':'l','5':1,'6':3},{'4':'l_tuple','5':1,'3':2},{'4':'x','1':1}", "one-field"},
        {1, "{'4':'l','5':1,'6':3},{'4':'list','5':1,'3':2},{'4':'item','1':5}",
         "column 'l.element': it is double"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        bound_files bound;
        ASSERT_FAILS(bind_slice(table, file_of(cases[i].count, cases[i].elements), &bound),
                     ERR_INVALID, cases[i].message);
    }
}

Test(footer_schema, a_column_with_a_default_must_be_written) {
    table_metadata *table = table_with(
        FIELD(1, "a", INT) ",{'id':2,'name':'b','required':false,'type':'int','write-default':1}",
        "", "");
    bound_files bound;
    ASSERT_FAILS(bind_slice(table, file_of(1, "{'4':'a','1':1}"), &bound), ERR_INVALID, "default");
}

Test(footer_schema, the_readers_property_decides_between_refusal_warning_and_silence) {
    slice millis = file_of(1, "{'4':'c','1':2,'6':9}");
    table_metadata *table = table_of("timestamptz");
    bound_files bound;
    ASSERT_OK(bind_slice(table, millis, &bound));
    cr_expect(text_starts_with(bound.warning, "file:///in/part: column 'c': Iceberg's Java"));
    pairs_set(&test_scope, &table->properties, READERS_PROPERTY, "clickhouse");
    ASSERT_OK(bind_slice(table, millis, &bound));
    cr_expect_null(bound.warning);
    pairs_set(&test_scope, &table->properties, READERS_PROPERTY, "all");
    ASSERT_FAILS(bind_slice(table, millis, &bound), ERR_INVALID, "toDateTime64(x, 6)");
    pairs_set(&test_scope, &table->properties, READERS_PROPERTY, "spark");
    ASSERT_FAILS(bind_slice(table, millis, &bound), ERR_INVALID, "use all, default or clickhouse");
}

/* Ten rows of an optional struct with an optional field, which the table requires. */
static status bind_nested(const char *chunk) {
    table_metadata *table =
        table_with(FIELD(1, "s", "{'type':'struct','fields':[" REQUIRED(2, "x", INT) "]}"), "", "");
    slice file = parquet_file(
        TEXT("{'2':[{'4':'root','5':1},{'4':'s','3':1,'5':1},{'4':'x','3':1,'1':1}],'3':10,"
             "'4':[{'3':10,'1':[{'3':{'1':1,'5':10,'7':8,'9':4,%s}}]}]}",
             chunk));
    bound_files bound;
    return bind_slice(table, file, &bound);
}

Test(footer_schema, a_required_field_needs_proof_that_it_has_no_nulls) {
    ASSERT_OK(bind_nested("'12':{'3':0}"));
    ASSERT_OK(bind_nested("'16':{'3':[4,0,6]}"));
    ASSERT_FAILS(bind_nested("'16':{'3':[4,1,5]}"), ERR_INVALID,
                 "'s.x': the table requires it, but");
    ASSERT_FAILS(bind_nested("'12':{'3':4}"), ERR_INVALID, "cannot prove");
    ASSERT_FAILS(bind_nested("'16':{'3':[0,0,6]}"), ERR_INVALID, "cannot prove");
    ASSERT_FAILS(bind_nested("'12':{}"), ERR_INVALID, "cannot prove");
}

static const char *inferred(slice first, slice second, int32_t *last) {
    inspected_file files[2];
    ASSERT_OK(inspect_slice(first, &files[0]));
    ASSERT_OK(inspect_slice(second, &files[1]));
    schema columns;
    if (inspect_infer_schema(&test_scope, files, 2, 2, &columns, last, &test_error) != OK)
        return test_error.message;
    return test_json_text(json_get(schema_to_json(&test_scope, &columns), "fields"));
}

Test(footer_schema, inference_takes_the_union_and_the_wider_type) {
    int32_t last = 0;
    slice first = file_of(2, "{'4':'a','1':1},{'4':'b','1':4}");
    slice second = file_of(2, "{'4':'c','1':0},{'4':'a','1':2}");
    cr_expect_str_eq(inferred(first, second, &last),
                     "[" REQUIRED(1, "a", "'long'") "," FIELD(2, "b", "'float'") "," FIELD(
                         3, "c", "'boolean'") "]");
    cr_expect_str_eq(inferred(first, file_of(1, "{'4':'b','1':5,'3':1,'9':7}"), &last),
                     "[" FIELD(8, "a", INT) "," FIELD(7, "b", "'double'") "]");
    cr_expect_eq(last, 8);
    slice clash = file_of(2, "{'4':'a','1':1,'9':1},{'4':'b','1':4,'9':1}");
    cr_expect(strstr(inferred(first, clash, &last), "id 1 to both 'a' and 'b'"));
    slice nanos = file_of(1, "{'4':'t','1':2,'10':{'8':{'1':true,'2':{'3':{}}}}}");
    cr_expect(strstr(inferred(first, nanos, &last), "column 't': nanoseconds need"));
}
