#include "support.h"
#include "table/verify.h"

#define SCHEMA "{'type':'struct','fields':[{'id':1,'name':'a','required':true,'type':'long'}]}"

static status parse(const char *members, table_metadata *out) {
    const char *text = text_format(
        &test_scope,
        "{'format-version':2,'table-uuid':'AB','location':'/t','last-sequence-number':5,"
        "'schemas':[" SCHEMA "],'partition-specs':[{'spec-id':0,'fields':[]}]%s}",
        members);
    TRY(metadata_parse(&test_scope, test_json(text), out, &test_error));
    return verify_consistency(out, &test_error);
}

#define SNAPSHOT(id, parent, sequence)                                                             \
    "{'snapshot-id':" #id ",'parent-snapshot-id':" #parent ",'sequence-number':" #sequence         \
    ",'timestamp-ms':1,'manifest-list':'/m'}"

Test(metadata, the_oldest_v1_form_reads) {
    table_metadata table;
    ASSERT_OK(metadata_parse(
        &test_scope,
        test_json("{'format-version':1,'location':'/t','schema':" SCHEMA ",'partition-spec':"
                  "[{'name':'p','transform':'bucket[4]','source-id':1}],'current-snapshot-id':3,"
                  "'snapshots':[{'snapshot-id':3,'timestamp-ms':1,'manifests':[]}]}"),
        &table, &test_error));
    cr_assert_eq(metadata_ref(&table, "main")->snapshot_id, 3);
    cr_assert_eq(table.default_spec->fields[0].field_id, 1000);
    cr_assert_eq(table.default_spec->fields[0].transform.width, 4);
    cr_assert_str_eq(table.current_schema->columns.fields[0].name, "a");
}

Test(metadata, contradictions_are_refused) {
    const char *cases[][2] = {
        {",'current-snapshot-id':9", "snapshot 9, which is missing"},
        {",'refs':{'main':{'snapshot-id':1,'type':'branch'}},'snapshots':[" SNAPSHOT(1, null,
                                                                                     1) "]",
         "current-snapshot-id is -1"},
        {",'snapshots':[" SNAPSHOT(1, null, 6) "]", "outside last-sequence-number"},
        {",'snapshots':[" SNAPSHOT(1, null, 2) "," SNAPSHOT(2, 1, 2) "]", "not above its parent"},
        {",'snapshots':[" SNAPSHOT(1, null, 1) "," SNAPSHOT(1, null, 2) "]", "listed twice"},
        {",'current-schema-id':4", "current schema 4"}};
    table_metadata table;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        ASSERT_FAILS(parse(cases[i][0], &table), ERR_MALFORMED, cases[i][1]);
    ASSERT_FAILS(parse(",'format-version':4", &table), ERR_UNSUPPORTED, "format version 4");
    ASSERT_OK(parse(",'snapshots':[" SNAPSHOT(1, 7, 0) "," SNAPSHOT(2, 1, 0) "]", &table));
}

Test(schema, round_trips_through_json) {
    const json *source = test_json(
        "{'type':'struct','schema-id':3,'identifier-field-ids':[1],'fields':["
        "{'id':1,'name':'d','required':true,'type':'decimal(9, 2)','doc':'x','write-default':'1'},"
        "{'id':2,'name':'m','required':false,'type':{'type':'map','key-id':3,'key':'fixed[4]',"
        "'value-id':4,'value-required':false,'value':{'type':'list','element-id':5,"
        "'element':'geometry(srid:4326)','element-required':true}}}]}");
    schema parsed;
    ASSERT_OK(schema_parse(&test_scope, source, &parsed, &test_error));
    cr_assert(json_equal(schema_to_json(&test_scope, &parsed), source));
    cr_assert_eq(type_find_id(&parsed.columns, 5)->type.kind, TYPE_GEOMETRY);
}
