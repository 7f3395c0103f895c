#include "commit/machine.h"
#include "support.h"

static const retry_policy policy = {.min_wait_ms = 10, .max_wait_ms = 100, .most_rebuilds = 2};

static bool applies(commit_state from, commit_event event) {
    for (commit_state to = 0; to < COMMIT_STATE_COUNT; to++)
        if (commit_transition_declared(from, event, to))
            return true;
    return false;
}

/* What a run has shown about its current attempt, kept apart from the machine's own account. */
typedef struct {
    bool in_doubt;  /* a send went unanswered, and nothing has proven its outcome */
    bool unchecked; /* it got a refusal that a repeated request would get too */
    bool resend_refused;
    bool discarding;
} knowledge;

static bool taken[COMMIT_STATE_COUNT][COMMIT_EVENT_COUNT][COMMIT_STATE_COUNT];

static knowledge learn(knowledge known, commit_state state, commit_event event) {
    known.in_doubt |= event == EVENT_NOT_WITHDRAWN;
    if (state == COMMIT_SENDING)
        return (knowledge){.in_doubt = event == EVENT_NO_ANSWER,
                           .unchecked = event == EVENT_CONFLICT || event == EVENT_REJECTED ||
                                        event == EVENT_THROTTLED || event == EVENT_REFUSED};
    if (state == COMMIT_RECHECKING && event >= EVENT_SAW_LOST)
        known.unchecked = event == EVENT_SAW_GAP;
    if (state == COMMIT_RESENDING)
        known.resend_refused = event == EVENT_CONFLICT || event == EVENT_REJECTED;
    if (event == EVENT_SAW_LOST || (event == EVENT_SAW_OUTNUMBERED && known.resend_refused))
        known.in_doubt = false;
    return known;
}

static void explore(commit_machine machine, knowledge known, int depth) {
    if (depth == 0)
        return;
    for (commit_event event = 0; event < COMMIT_EVENT_COUNT; event++) {
        if (event == EVENT_NOT_WITHDRAWN && !known.discarding)
            continue;
        for (int64_t left = 0; left <= 1000 && applies(machine.state, event); left += 1000) {
            commit_machine next = machine;
            commit_action action = commit_step(&next, (commit_input){event, left, 7});
            knowledge now = learn(known, machine.state, event);
            now.discarding = action.discard;
            bool landed = event == EVENT_ACCEPTED || event == EVENT_SAW_LANDED;
            bool sound = commit_transition_declared(machine.state, event, next.state) &&
                         landed == (next.state == COMMIT_LANDED) && action.delay_ms <= left &&
                         !(action.discard && (now.in_doubt || now.unchecked || landed)) &&
                         !(now.in_doubt && next.state == COMMIT_PREPARING) &&
                         (next.state != COMMIT_UNKNOWN || now.in_doubt || now.unchecked) &&
                         (next.state != COMMIT_FAILED || action.discard) &&
                         (!next.catalog_refused || machine.state == COMMIT_RECHECKING);
            if (!sound)
                cr_assert_fail("event %d led from state %d to %d", event, machine.state,
                               next.state);
            taken[machine.state][event][next.state] = true;
            explore(next, now, depth - 1);
        }
    }
}

Test(machine, no_run_deletes_or_rebuilds_in_doubt_and_every_transition_is_used) {
    explore((commit_machine){.policy = policy}, (knowledge){0}, 9);
    for (commit_state from = 0; from < COMMIT_STATE_COUNT; from++)
        for (commit_event event = 0; event < COMMIT_EVENT_COUNT; event++)
            for (commit_state to = 0; to < COMMIT_STATE_COUNT; to++)
                cr_assert_eq(taken[from][event][to], commit_transition_declared(from, event, to),
                             "state %d, event %d, state %d", from, event, to);
}

Test(machine, an_undeclared_event_stops_without_touching_files) {
    for (commit_state from = 0; from < COMMIT_STATE_COUNT; from++) {
        for (commit_event event = 0; event < COMMIT_EVENT_COUNT; event++) {
            commit_machine machine = {.state = from, .policy = policy};
            if (applies(from, event))
                continue;
            cr_assert_not(commit_step(&machine, (commit_input){event, 1000, 0}).discard);
            cr_assert_eq(machine.state, from >= COMMIT_LANDED ? from : COMMIT_UNKNOWN);
        }
    }
}

static int64_t wait_after_conflict(commit_machine *machine, uint64_t entropy) {
    commit_step(machine, (commit_input){EVENT_READY, 1000, 0});
    commit_step(machine, (commit_input){EVENT_CONFLICT, 1000, 0});
    return commit_step(machine, (commit_input){EVENT_SAW_LOST, 1000, entropy}).delay_ms;
}

Test(machine, conflicts_wait_anywhere_up_to_a_doubling_ceiling) {
    commit_machine machine = {
        .policy = {.min_wait_ms = 10, .max_wait_ms = 100, .most_rebuilds = INT64_MAX}};
    const int64_t ceilings[] = {10, 20, 40, 80, 100, 100};
    for (size_t round = 0; round < COUNT_OF(ceilings); round++) {
        commit_machine copy = machine;
        cr_assert_eq(wait_after_conflict(&copy, (uint64_t)ceilings[round] + 1), 0);
        cr_assert_eq(wait_after_conflict(&machine, (uint64_t)ceilings[round]), ceilings[round]);
    }
}

Test(machine, a_rebuild_from_the_look_waits_before_it_and_not_after) {
    commit_machine machine = {.policy = {10, 100, INT64_MAX, true, 15}};
    const int64_t ceilings[] = {10, 15, 15};
    for (size_t round = 0; round < COUNT_OF(ceilings); round++) {
        commit_step(&machine, (commit_input){EVENT_READY, 1000, 0});
        commit_input conflict = {EVENT_CONFLICT, 1000, 2 * (uint64_t)ceilings[round] + 1};
        cr_assert_eq(commit_step(&machine, conflict).delay_ms, ceilings[round]);
        cr_assert_eq(commit_step(&machine, (commit_input){EVENT_SAW_OPEN, 1000, 7}).delay_ms, 0);
    }
}

Test(machine, a_400_is_retried_only_if_the_sequence_number_was_taken) {
    const commit_event seen[] = {EVENT_SAW_OUTNUMBERED, EVENT_SAW_OPEN};
    for (size_t i = 0; i < COUNT_OF(seen); i++) {
        commit_machine machine = {.state = COMMIT_SENDING, .policy = policy};
        commit_step(&machine, (commit_input){EVENT_REJECTED, 1000, 0});
        commit_step(&machine, (commit_input){seen[i], 1000, 0});
        cr_assert_eq(machine.state, i == 0 ? COMMIT_PREPARING : COMMIT_FAILED);
        cr_assert_eq(machine.catalog_refused, i == 1);
    }
}
