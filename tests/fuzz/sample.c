#include "targets.h"

#define FIELD(id, name, type) "{'id':" #id ",'name':'" name "','required':false,'type':" type "}"
#define SNAPSHOT(id, more)                                                                         \
    "{'snapshot-id':" #id ",'sequence-number':" #id ",'timestamp-ms':1000,'schema-id':0,"          \
    "'first-row-id':" #id ",'added-rows':1,'manifest-list':'s3://b/t/" #id ".avro',"               \
    "'summary':{'operation':'append'}" more "}"

/* clang-format off */
static const char sample[] =
    "{'format-version':3,'table-uuid':'9c12d441-03fe-4693-9a96-a0705ddf69c1',"
    "'location':'s3://b/t','last-sequence-number':2,'next-row-id':3,'last-updated-ms':1000,"
    "'last-column-id':20,'current-schema-id':0,'schemas':[{'type':'struct','schema-id':0,'fields':["
    FIELD(1, "id", "'long'") "," FIELD(2, "n", "'int'") "," FIELD(3, "s", "'string'") ","
    FIELD(4, "d", "'date'") "," FIELD(5, "ts", "'timestamptz'") "," FIELD(6, "f", "'float'") ","
    FIELD(7, "g", "'double'") "," FIELD(8, "m", "'decimal(20, 2)'") "," FIELD(9, "b", "'boolean'") ","
    FIELD(10, "u", "'uuid'") "," FIELD(11, "x", "'fixed[3]'") "," FIELD(12, "y", "'binary'") ","
    FIELD(13, "t", "'time'") "," FIELD(14, "ns", "'timestamp_ns'") ","
    FIELD(15, "r", "{'type':'struct','fields':[" FIELD(16, "a", "'int'") "]}") ","
    FIELD(17, "l", "{'type':'list','element-id':18,'element':'int','element-required':false}")
    "]}],'default-spec-id':0,'last-partition-id':1003,'partition-specs':[{'spec-id':0,'fields':["
    "{'source-id':1,'field-id':1000,'name':'p0','transform':'bucket[4]'},"
    "{'source-id':3,'field-id':1001,'name':'p1','transform':'truncate[2]'},"
    "{'source-id':5,'field-id':1002,'name':'p2','transform':'day'},"
    "{'source-id':8,'field-id':1003,'name':'p3','transform':'identity'}]}],"
    "'default-sort-order-id':0,'sort-orders':[{'order-id':0,'fields':[]}],'current-snapshot-id':2,"
    "'snapshots':[" SNAPSHOT(1, "") "," SNAPSHOT(2, ",'parent-snapshot-id':1") "],"
    "'snapshot-log':[{'snapshot-id':1,'timestamp-ms':1000},{'snapshot-id':2,'timestamp-ms':1000}],"
    "'refs':{'main':{'snapshot-id':2,'type':'branch'},'old':{'snapshot-id':1,'type':'tag'}}}";
/* clang-format on */

slice sample_metadata_text(void) {
    static char text[sizeof sample + BUF_PADDING];
    for (size_t i = *text ? sizeof sample : 0; i < sizeof sample; i++)
        text[i] = (char)(sample[i] == '\'' ? '"' : sample[i]);
    return (slice){text, sizeof sample - 1};
}

const table_metadata *sample_table(void) {
    static arena scope;
    static table_metadata table;
    error failure = {0}, *err = &failure;
    if (!table.source)
        REQUIRE(metadata_parse_file(&scope, sample_metadata_text(), MIB, &table, err) == OK);
    return &table;
}
