#include "support.h"
#include "table/mark.h"

/* `files` has one letter per metadata file: the log, and then the current one. */
static const table_state *state(const char *uuid, int64_t sequence_number, const char *files) {
    table_state *made = NEW(&test_scope, table_state);
    fingerprint *log = NEW_ARRAY(&test_scope, fingerprint, strlen(files));
    *made = (table_state){uuid, files + strlen(files) - 1, sequence_number, log, strlen(files) - 1};
    for (size_t i = 0; i < made->log_size; i++)
        log[i] = fingerprint_of((char[]){files[i], '\0'});
    return made;
}

static mark seen;

static void see(const char *uuid, int64_t sequence_number, const char *files) {
    ASSERT_OK(
        mark_advance(&test_scope, &seen, state(uuid, sequence_number, files), &seen, &test_error));
}

static state_order order(const char *uuid, int64_t sequence_number, const char *files) {
    return mark_compare(&seen, state(uuid, sequence_number, files), &test_error);
}

Test(mark, healthy_histories_pass) {
    cr_assert_eq(order("u", 2, "abc"), STATE_NEWER);
    see("u", 2, "abc");
    cr_assert_eq(order("u", 2, "abc"), STATE_SAME);
    cr_assert_eq(order("u", 2, "abcd"), STATE_NEWER, "a metadata-only commit, or a rollback");
    cr_assert_eq(order("u", 3, "acd"), STATE_NEWER, "a gap inside the log");
    cr_assert_eq(order("u", 9, "xyz"), STATE_NEWER, "a log that has moved past the mark");
    cr_assert_eq(order("u", 2, "z"), STATE_UNORDERED, "no log at all");
    cr_assert_eq(order("v", 0, "a"), STATE_UNORDERED, "re-created, reusing a file name");
}

Test(mark, older_states_are_refused) {
    see("u", 2, "abc");
    cr_assert_eq(order("u", 1, "z"), STATE_OLDER, "a lower sequence number");
    cr_assert_eq(order("u", 2, "ab"), STATE_OLDER, "a superseded file");
    see("u", 2, "z");
    cr_assert_eq(order("u", 2, "c"), STATE_OLDER, "superseded without a log");
}

Test(mark, forks_are_refused_however_far_ahead) {
    see("u", 2, "abc");
    cr_assert_eq(order("u", 2, "abx"), STATE_FORKED);
    cr_assert_eq(order("u", 7, "axyz"), STATE_FORKED);
}

Test(mark, a_predecessor_without_a_known_successor_proves_no_fork) {
    see("u", 1, "a");
    see("u", 5, "e");
    cr_assert_eq(order("u", 6, "af"), STATE_NEWER);
}

Test(mark, a_retired_table_returns_only_with_something_new) {
    see("u", 2, "abc");
    see("v", 0, "a");
    cr_assert_eq(order("v", 1, "ab"), STATE_NEWER, "the old table's files do not count against it");
    cr_assert_eq(order("u", 2, "abc"), STATE_OLDER);
    cr_assert_eq(order("u", 1, "ab"), STATE_OLDER);
    cr_assert_eq(order("u", 2, "abcd"), STATE_UNORDERED);
    see("u", 3, "abcd");
    cr_assert_eq(order("v", 0, "a"), STATE_OLDER);
    cr_assert_eq(order("u", 3, "abcd"), STATE_SAME);
}

Test(mark, stays_bounded) {
    for (int i = 0; i < 1000; i++) {
        const char *name = text_format(&test_scope, "%d", i);
        table_state next = {i < 100 ? name : "u", name, i, NULL, 0};
        ASSERT_OK(mark_advance(&test_scope, &seen, &next, &seen, &test_error));
        ASSERT_OK(mark_add_verdict(&test_scope, &seen, (storage_verdict){.subject = (uint64_t)i},
                                   &seen, &test_error));
    }
    cr_assert_eq(seen.superseded.count, MARK_MOST_SUPERSEDED);
    cr_assert_eq(seen.retired.count, MARK_MOST_RETIRED);
    cr_assert_not_null(mark_verdict(&seen, 1000 - MARK_MOST_VERDICTS));
    cr_assert_null(mark_verdict(&seen, 999 - MARK_MOST_VERDICTS));
}
