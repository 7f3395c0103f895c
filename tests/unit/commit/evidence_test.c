#include "commit/evidence.h"
#include "support.h"
#include "tables.h"

/* Snapshot 50, on top of 10, with sequence number 5. */
static const commit_attempt ours = {.table_uuid = "u",
                                    .branch = "main",
                                    .snapshot_id = 50,
                                    .parent_id = 10,
                                    .asserted_id = 10,
                                    .sequence_number = 5};

static commit_event seen(const commit_attempt *attempt, int last_number, int head,
                         const char *snapshots, const char *mark) {
    return evidence_in_metadata(
        metadata_with("'last-sequence-number':%d,'current-snapshot-id':%d,'snapshots':[%s],"
                      "'properties':{'mark':'%s'}",
                      last_number, head, snapshots, mark),
        attempt);
}

#define BASE SNAPSHOT(10, 9, 4)

Test(evidence, our_snapshot_or_its_child_proves_success) {
    cr_assert_eq(seen(&ours, 5, 50, BASE "," SNAPSHOT(50, 10, 5), ""), EVENT_SAW_LANDED);
    cr_assert_eq(seen(&ours, 6, 60, SNAPSHOT(60, 50, 6), ""), EVENT_SAW_LANDED);
}

Test(evidence, absence_proves_failure_only_without_a_gap) {
    cr_assert_eq(seen(&ours, 5, 51, SNAPSHOT(51, 10, 5), ""), EVENT_SAW_LOST);
    cr_assert_eq(seen(&ours, 7, 70, BASE "," SNAPSHOT(70, 60, 7), ""), EVENT_SAW_GAP);
    /* Ours may have landed, been rolled back and expired. */
    cr_assert_eq(seen(&ours, 6, 61, BASE "," SNAPSHOT(61, 10, 6), ""), EVENT_SAW_GAP);
}

Test(evidence, a_request_stays_open_while_its_number_is_free) {
    cr_assert_eq(seen(&ours, 4, 10, BASE, ""), EVENT_SAW_OPEN);
    /* A rollback can be undone. */
    cr_assert_eq(seen(&ours, 4, 9, SNAPSHOT(9, 8, 3) "," BASE, ""), EVENT_SAW_OPEN);
}

Test(evidence, another_branch_may_take_the_number) {
    cr_assert_eq(seen(&ours, 5, 10, BASE "," SNAPSHOT(51, 10, 5), ""), EVENT_SAW_OUTNUMBERED);
    commit_attempt first = ours;
    first.parent_id = first.asserted_id = ABSENT;
    cr_assert_eq(seen(&first, 5, -1, SNAPSHOT(51, -1, 5), ""), EVENT_SAW_OUTNUMBERED);
}

Test(evidence, a_writers_mark_bridges_a_gap) {
    commit_attempt marked = ours;
    marked.witness_key = "mark";
    marked.witness_before = "before";
    marked.witness_after = "after";
    cr_assert_eq(seen(&marked, 7, 70, SNAPSHOT(70, 60, 7), "after"), EVENT_SAW_LANDED);
    cr_assert_eq(seen(&marked, 7, 70, SNAPSHOT(70, 60, 7), "before"), EVENT_SAW_LOST);
    cr_assert_eq(seen(&marked, 7, 70, SNAPSHOT(70, 60, 7), "later"), EVENT_SAW_GAP);
}

Test(evidence, another_table_of_that_name_proves_nothing) {
    commit_attempt elsewhere = ours;
    elsewhere.table_uuid = "v";
    cr_assert_eq(seen(&elsewhere, 5, 51, SNAPSHOT(51, 10, 5), ""), EVENT_SAW_GAP);
}
