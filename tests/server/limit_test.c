/* The server's limits that take a race or a long time, from both sides. */
#include "rig.h"

TestSuite(limit, .init = rig_start, .fini = rig_stop);

static int64_t losses_left, rival_head;

static status rival_wins(status (*apply)(void)) {
    cr_assert_eq(append(second, rival_head + 1, rival_head), 200);
    rival_head++;
    on_next_swap = --losses_left > 0 ? rival_wins : NULL;
    return apply();
}

static void sleep_not(int64_t duration) {
    (void)duration;
}

static int sync_nothing(int file) {
    (void)file;
    return 0;
}

static answer commit_at_attempt(int number) {
    losses_left = number - 1;
    on_next_swap = rival_wins;
    const char *body = text_format(
        &test_scope, "{'updates':[{'action':'set-properties','updates':{'try-%d':''}}]}", number);
    return ask(first, "POST", TABLE_PATH, body, NULL);
}

Test(limit, attempts) {
    rigged_os.sleep_us = sleep_not;
    rigged_os.sync = sync_nothing;
    cr_assert_eq(commit_at_attempt(20).code, 200);
    cr_assert_eq(commit_at_attempt(21).code, 409);
    const char *table = ask(second, "GET", TABLE_PATH, NULL, NULL).text;
    cr_assert(strstr(table, "try-20") && !strstr(table, "try-21"));
}

static int64_t now_ms;

static int64_t still_clock(void) {
    return now_ms;
}

static int reuse_key_after(int64_t duration_ms) {
    now_ms += duration_ms;
    ASSERT_OK(server_sweep(first, false, &test_error));
    return ask(first, "POST", TABLE_PATH, append_body(2, 1), "key").code;
}

Test(limit, the_life_of_a_key) {
    now_ms = os_native.wall_ms();
    rigged_os.wall_ms = still_clock;
    cr_assert_eq(ask(first, "POST", TABLE_PATH, append_body(1, 0), "key").code, 200);
    cr_assert_eq(reuse_key_after(35 * 60 * 1000 - 1), 400);
    cr_assert_eq(reuse_key_after(2), 200);
}
