/* What happens at the very moment of the swap. */
#include "rig.h"

#include <errno.h>

TestSuite(race, .init = rig_start, .fini = rig_stop);

static status rival_appends(status (*apply)(void)) {
    size_t files = file_count();
    cr_assert_eq(append(second, 7, 0), 200);
    cr_assert_eq(file_count(), files + 1);
    return apply();
}

Test(race, the_loser_gets_409_and_deletes_only_its_own_file) {
    on_next_swap = rival_appends;
    cr_assert_eq(append(first, 8, 0), 409);
    cr_assert_eq(file_count(), 2);
    cr_assert_eq(head_on(first), 7);
}

Test(race, a_lost_swap_is_evaluated_again_and_keeps_the_winners_change) {
    on_next_swap = rival_appends;
    answer reply = ask(first, "POST", TABLE_PATH,
                       "{'updates':[{'action':'set-properties','updates':{'a':'1'}}]}", NULL);
    cr_assert(reply.code == 200 && strstr(reply.text, "\"a\":\"1\""));
    cr_assert_eq(head_on(second), 7);
    cr_assert_eq(file_count(), 3);
}

Test(race, a_transaction_that_loses_on_one_table_leaves_the_other_alone) {
    const char *table = "{'name':'a','schema':{'type':'struct','fields':[]}}";
    const char *body = text_format(&test_scope,
                                   "{'table-changes':[{'identifier':{'namespace':['n'],'name':'a'},"
                                   "%s,{'identifier':{'namespace':['n'],'name':'t'},%s]}",
                                   append_body(1, 0) + 1, append_body(1, 0) + 1);
    answer before = ask(first, "POST", "/v1/namespaces/n/tables", table, NULL);
    on_next_swap = rival_appends;
    cr_assert_eq(ask(first, "POST", "/v1/transactions/commit", body, NULL).code, 409);
    cr_assert_str_eq(ask(first, "GET", "/v1/namespaces/n/tables/a", NULL, NULL).text, before.text);
    cr_assert_eq(file_count(), 3);
}

static status rival_drops(status (*apply)(void)) {
    cr_assert_eq(ask(second, "DELETE", TABLE_PATH, NULL, NULL).code, 204);
    return apply();
}

Test(race, a_commit_does_not_bring_a_dropped_table_back) {
    on_next_swap = rival_drops;
    cr_assert_eq(append(first, 1, 0), 404);
    cr_assert_eq(file_count(), 1);
}

static status copy_lands_first(status (*apply)(void)) {
    cr_assert_eq(ask(second, "POST", TABLE_PATH, append_body(1, 0), "key").code, 200);
    return apply();
}

Test(race, the_slower_copy_of_a_request_repeats_the_faster_ones_answer) {
    on_next_swap = copy_lands_first;
    cr_assert_eq(ask(first, "POST", TABLE_PATH, append_body(1, 0), "key").code, 200);
    cr_assert_eq(file_count(), 2);
}

static status patient_sweep(status (*apply)(void)) {
    ASSERT_OK(server_sweep(second, false, &test_error));
    cr_assert_eq(file_count(), 2);
    return apply();
}

Test(race, the_sweep_leaves_a_young_file_alone) {
    on_next_swap = patient_sweep;
    cr_assert_eq(append(first, 1, 0), 200);
    ASSERT_OK(server_sweep(second, true, &test_error));
    cr_assert_eq(head_on(first), 1);
}

static status hasty_sweep(status (*apply)(void)) {
    ASSERT_OK(server_sweep(second, true, &test_error));
    cr_assert_eq(file_count(), 1);
    cr_assert_eq(apply(), ERR_CONFLICT);
    return ERR_CONFLICT;
}

Test(race, a_swept_file_can_no_longer_be_committed) {
    on_next_swap = hasty_sweep;
    cr_assert_eq(append(first, 1, 0), 200);
    cr_assert_eq(head_on(second), 1);
    cr_assert_eq(file_count(), 2);
}

static status lands_unheard(status (*apply)(void)) {
    ASSERT_OK(apply());
    return ERR_UNAVAILABLE;
}

Test(race, a_swap_that_landed_unheard_is_a_500_and_keeps_its_file) {
    on_next_swap = lands_unheard;
    answer reply = ask(first, "POST", TABLE_PATH, append_body(1, 0), "key");
    cr_assert(reply.code == 500 && strstr(reply.text, "CommitStateUnknownException"));
    ASSERT_OK(server_sweep(first, true, &test_error));
    cr_assert_eq(head_on(first), 1);
    cr_assert_eq(ask(first, "POST", TABLE_PATH, append_body(1, 0), "key").code, 200);
}

static status never_arrives(status (*apply)(void)) {
    (void)apply;
    return ERR_UNAVAILABLE;
}

Test(race, a_swap_that_never_arrived_is_a_500_and_loses_its_file) {
    on_next_swap = never_arrives;
    cr_assert_eq(append(first, 1, 0), 500);
    cr_assert_eq(file_count(), 1);
    cr_assert_eq(head_on(first), 0);
}

static int64_t an_hour_later(void) {
    return os_native.wall_ms() + 3600 * 1000;
}

static const char *late_path;

static int open_after_a_sweep(const char *path, open_mode mode) {
    if (mode == OPEN_CREATE && !late_path) {
        late_path = text_copy(&test_scope, path);
        ASSERT_OK(server_sweep(second, true, &test_error));
    }
    return os_native.open(path, mode);
}

static int fail_to_remove(const char *path) {
    (void)path;
    return -EIO;
}

Test(race, a_file_written_after_its_row_was_doomed_is_swept_later) {
    rigged_os.open = open_after_a_sweep;
    rigged_os.remove = fail_to_remove;
    cr_assert_eq(append(first, 1, 0), 200);
    cr_assert_eq(file_count(), 3);
    const char *body = text_format(&test_scope, "{'name':'u','metadata-location':'%s'}", late_path);
    cr_assert(
        strstr(ask(first, "POST", "/v1/namespaces/n/register", body, NULL).text, "did not finish"));

    rigged_os = os_native;
    rigged_os.wall_ms = an_hour_later;
    ASSERT_OK(server_sweep(first, false, &test_error));
    cr_assert_eq(file_count(), 2);
    cr_assert_eq(head_on(second), 1);
}

Test(race, old_keys_are_forgotten) {
    cr_assert_eq(ask(first, "POST", TABLE_PATH, append_body(1, 0), "key").code, 200);
    ASSERT_OK(server_sweep(first, false, &test_error));
    cr_assert_eq(ask(first, "POST", TABLE_PATH, append_body(2, 1), "key").code, 400);
    rigged_os.wall_ms = an_hour_later;
    ASSERT_OK(server_sweep(first, false, &test_error));
    cr_assert_eq(ask(first, "POST", TABLE_PATH, append_body(2, 1), "key").code, 200);
}
