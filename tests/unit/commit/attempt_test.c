#include "commit/attempt.h"
#include "support.h"

/* A journal that cannot be written. */
static journaled_attempt attempt = {
    &(commit_attempt){.snapshot_id = 7}, {.path = "slot-0", .file = -1}, true};

static status look(commit_run *run, bool all_snapshots, commit_event *seen, error *err) {
    (void)run, (void)all_snapshots, (void)err;
    *seen = EVENT_SAW_LOST;
    return OK;
}

static status discard(commit_run *run, error *err) {
    (void)run;
    return attempt_withdraw(&attempt, err);
}

Test(attempt, a_refusal_that_the_journal_cannot_record_is_an_unknown_outcome) {
    const commit_event refusals[] = {EVENT_CONFLICT, EVENT_REFUSED};
    for (size_t i = 0; i < COUNT_OF(refusals); i++) {
        commit_run run = {.steps = &(commit_steps){.look = look, .discard = discard},
                          .machine = {.state = COMMIT_RECHECKING,
                                      .refusal = refusals[i],
                                      .policy.most_rebuilds = 1},
                          .due = deadline_in(60 * 1000)};
        ASSERT_FAILS(attempt_run_to_end(&attempt, &run, &test_error), ERR_UNKNOWN, "slot-0");
    }
}
