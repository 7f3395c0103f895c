#include "support.h"
#include "upkeep/expire_policy.h"

enum {
    NOW_MS = 1000
};

/* main is 1-2-3-4, and 5 is a child of 2. Snapshot N has sequence number N, and is 600 - 100 N ms
 * old. */
static const table_metadata *table_with(const char *properties, const char *refs, int head) {
    buf snapshots = buf_make(&test_scope, MIB);
    for (int id = 1; id <= 5; id++)
        buf_format(&snapshots,
                   "%s{'snapshot-id':%d,'parent-snapshot-id':%d,'sequence-number':%d,"
                   "'timestamp-ms':%d,'manifest-list':'/l','summary':{'operation':'append'}}",
                   id > 1 ? "," : "", id, id == 5 ? 2 : id - 1, id, 400 + 100 * id);
    table_metadata *table = NEW(&test_scope, table_metadata);
    const json *node = test_json(text_format(
        &test_scope,
        "{'format-version':2,'table-uuid':'u','location':'/t','last-sequence-number':5,"
        "'last-updated-ms':1,'last-column-id':0,'current-schema-id':0,'default-spec-id':0,"
        "'schemas':[{'type':'struct','schema-id':0,'fields':[]}],"
        "'partition-specs':[{'spec-id':0,'fields':[]}],'properties':{%s},'snapshots':[%s],"
        "'current-snapshot-id':%d,'refs':{'main':{'type':'branch','snapshot-id':%d}%s}}",
        properties, snapshots.data, head, head, refs));
    ASSERT_OK(metadata_parse(&test_scope, node, table, &test_error));
    return table;
}

static journal_entries unsettled;

static expiry_plan plan_for(const char *properties, const char *refs, retention chosen) {
    expiry_plan plan;
    ASSERT_OK(expiry_plan_make(&test_scope, table_with(properties, refs, 4), &chosen, &unsettled,
                               NOW_MS, &plan, &test_error));
    return plan;
}

static const char *dropped(const expiry_plan *plan) {
    buf out = buf_make(&test_scope, KIB);
    for (size_t i = 0; i < plan->table->snapshot_count; i++)
        if (plan->drop_snapshot[i])
            buf_int(&out, plan->table->snapshots[i].id);
    for (size_t i = 0; i < plan->table->ref_count; i++)
        if (plan->drop_ref[i])
            buf_format(&out, " %s", plan->table->refs[i].name);
    return buf_contents(&out).data;
}

Test(expire_policy, retention) {
    const struct {
        const char *properties;
        const char *refs;
        retention chosen;
        const char *dropped;
    } cases[] = {
        {"", "", {ABSENT, ABSENT}, ""},
        {"", "", {0, ABSENT}, "1235"},
        {"", "", {0, 3}, "15"},
        {"", "", {300, ABSENT}, "12"},
        {"'history.expire.max-snapshot-age-ms':'400'", "", {ABSENT, ABSENT}, "1"},
        {"'history.expire.min-snapshots-to-keep':'4'", "", {0, ABSENT}, "5"},
        {"'history.expire.min-snapshots-to-keep':'4'", "", {0, 2}, "125"},
        {"'history.expire.min-snapshots-to-keep':'0'", "", {0, ABSENT}, "1235"},
        {"", ",'t':{'type':'tag','snapshot-id':2}", {0, ABSENT}, "135"},
        {"", ",'t':{'type':'tag','snapshot-id':2,'max-ref-age-ms':399}", {0, ABSENT}, "1235 t"},
        {"", ",'b':{'type':'branch','snapshot-id':5,'min-snapshots-to-keep':2}", {0, 1}, "13"},
        {"", ",'b':{'type':'branch','snapshot-id':5,'max-snapshot-age-ms':500}", {0, 1}, "3"},
        {"'history.expire.max-ref-age-ms':'1'",
         ",'b':{'type':'branch','snapshot-id':5}",
         {ABSENT, ABSENT},
         " b"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        expiry_plan plan = plan_for(cases[i].properties, cases[i].refs, cases[i].chosen);
        cr_assert_str_eq(dropped(&plan), cases[i].dropped, "case %zu: '%s'", i, dropped(&plan));
    }
}

Test(expire_policy, the_proof_of_an_unsettled_commit_stays) {
    VECTOR_PUSH(&test_scope, &unsettled)->attempt =
        (commit_attempt){.table_uuid = "u", .snapshot_id = 77, .sequence_number = 2};
    VECTOR_PUSH(&test_scope, &unsettled)->attempt =
        (commit_attempt){.table_uuid = "another", .snapshot_id = 3, .sequence_number = 3};
    expiry_plan plan = plan_for("", "", (retention){0, 1});
    cr_assert_str_eq(dropped(&plan), "135");
    cr_assert_eq(plan.kept_for_unsettled, 1);
}

Test(expire_policy, a_plan_outlives_only_new_snapshots) {
    const char *tag = ",'t':{'type':'tag','snapshot-id':2}";
    expiry_plan plan = plan_for("", tag, (retention){0, 1});
    cr_assert(expiry_plan_holds(&plan, table_with("'other':'1'", tag, 6)));
    cr_assert_not(expiry_plan_holds(&plan, table_with("", tag, 3)));
    cr_assert_not(expiry_plan_holds(&plan, table_with("", "", 4)));
    cr_assert_not(
        expiry_plan_holds(&plan, table_with("", ",'u':{'type':'tag','snapshot-id':2}", 4)));
    cr_assert_not(
        expiry_plan_holds(&plan, table_with("", ",'t':{'type':'tag','snapshot-id':6}", 4)));
    cr_assert_not(
        expiry_plan_holds(&plan, table_with("'history.expire.max-ref-age-ms':'9'", tag, 4)));
}
