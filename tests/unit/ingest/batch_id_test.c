#include "commit/tables.h"
#include "ingest/batch_id.h"
#include "support.h"

static status parse(const char *text, batch_id *id) {
    return batch_id_parse(&test_scope, slice_of(text), id, &test_error);
}

Test(batch_id, spellings) {
    batch_id id;
    ASSERT_OK(parse(" Writer=kafka/3, epoch=2 , BATCH=08\r\n", &id));
    cr_assert_str_eq(id.text, "writer=kafka/3,batch=8");
    cr_assert(id.number == 8 && id.epoch == 2);
    ASSERT_OK(parse("2026-01-01:5", &id));
    cr_assert_null(id.writer);
    const char *wrong[] = {"writer=a", "writer=a,batch=-1", "writer=a,batch=1,epoch=x",
                           "writer=a,batch=1,epoc=2", "writer=a,batch=9223372036854775808"};
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        ASSERT_FAILS(parse(wrong[i], &id), ERR_INVALID, "not of the form");
    ASSERT_FAILS(parse("writer=a@b,batch=1", &id), ERR_INVALID, "name");
    ASSERT_FAILS(parse("\xff", &id), ERR_INVALID, "UTF-8");
    ASSERT_OK(parse(text_format(&test_scope, "%0*d", BATCH_ID_MOST_BYTES, 0), &id));
    ASSERT_FAILS(parse(text_format(&test_scope, "%0*d", BATCH_ID_MOST_BYTES + 1, 0), &id),
                 ERR_LIMIT, "limit");
}

static const table_metadata *with_summary(const char *summary, const char *properties) {
    return metadata_with("'last-sequence-number':1,'properties':{%s},"
                         "'snapshots':[" SNAPSHOT_WITH(7, -1, 1, ",'summary':{%s}") "]",
                         properties, summary);
}

static bool kept(const table_metadata *table, int64_t age_ms) {
    bool keep = false;
    ASSERT_OK(batch_window_keeps(table, table->snapshots, 1000 + age_ms, &keep, &test_error));
    return keep;
}

Test(batch_id, the_window_keeps_only_young_free_form_ids) {
    const char *ids = "'icefence.batch-ids' : 'v1 x'";
    cr_assert(kept(with_summary(ids, ""), BATCH_WINDOW_DEFAULT_MS - 1));
    cr_assert_not(kept(with_summary(ids, ""), BATCH_WINDOW_DEFAULT_MS));
    cr_assert_not(kept(with_summary(ids, "'" BATCH_WINDOW_PROPERTY "':'5'"), 5));
    cr_assert_not(kept(with_summary("'icefence.batch-numbers':'v1 x'", ""), 0));
    cr_assert_not(kept(with_summary("'icefence.last-batch':'icefence.batch-ids','a':'b'", ""), 0));
    const table_metadata *unclear = with_summary(ids, "'" BATCH_WINDOW_PROPERTY "':'1h'");
    bool keep = false;
    ASSERT_FAILS(batch_window_keeps(unclear, unclear->snapshots, 0, &keep, &test_error),
                 ERR_INVALID, "1h");
}

Test(batch_id, records_in_an_unknown_form_stop_the_commit) {
    const table_metadata *table =
        with_summary("'icefence.batch-ids':'v2'", "'icefence.writer.a@main':'v2 last=3'");
    const char *ids[] = {"b", "writer=a,batch=4"};
    for (size_t i = 0; i < COUNT_OF(ids); i++) {
        batch_ledger ledger = {.scope = &test_scope, .table = table, .branch = "main"};
        batch_id id;
        batch_history history;
        ASSERT_OK(parse(ids[i], &id));
        ASSERT_FAILS(ledger_find(&ledger, &id, &(digest){{0}}, &history, &test_error),
                     ERR_UNSUPPORTED, "unknown form");
    }
}
