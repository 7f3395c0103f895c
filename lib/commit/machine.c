/* Enforces W3 (Conflict) and W4 (Unknown is a state), and decides when W5 (Clean failure) applies.
 *
 *     PREPARING --> SENDING --> RECHECKING --> PREPARING, LANDED, FAILED or UNKNOWN
 *                      |
 *                      +------> SETTLING <--> RESENDING
 *                                  +--------> PREPARING, LANDED, FAILED or UNKNOWN
 *
 * 1. Files are discarded exactly on entering PREPARING, UNNEEDED or FAILED.
 * 2. SETTLING reaches those only on evidence from the table; RESENDING and UNKNOWN never do.
 * 3. A request is resent only after a look, and unchanged, so at most one copy can land.
 * 4. A refusal of the first send is checked by a look, since a proxy may have repeated the request
 *    and passed on the second reply: a 409, a 429, or a 404 if the table was renamed in between. So
 *    it is believed only once the table shows that the commit has not landed.
 * 5. Every loop waits with full jitter, and ends with the time.
 * 6. Discarding starts by withdrawing the request from the journal. If that fails, the failure is
 *    no longer proven, and the run ends in UNKNOWN. */
#include "commit/machine.h"

#define ONE(member) (1U << (member))
#define AGAIN (ONE(COMMIT_PREPARING) | ONE(COMMIT_FAILED))
#define KEEP_SETTLING (ONE(COMMIT_SETTLING) | ONE(COMMIT_UNKNOWN))
#define RESEND (ONE(COMMIT_RESENDING) | ONE(COMMIT_UNKNOWN))

/* The states that each event may lead to. */
static const unsigned transitions[COMMIT_STATE_COUNT][COMMIT_EVENT_COUNT] = {
    [COMMIT_PREPARING] =
        {
            [EVENT_READY] = ONE(COMMIT_SENDING),
            [EVENT_NOTHING_TO_DO] = ONE(COMMIT_UNNEEDED),
            [EVENT_PASSING_FAULT] = AGAIN,
            [EVENT_LASTING_FAULT] = ONE(COMMIT_FAILED),
            [EVENT_NOT_WITHDRAWN] = ONE(COMMIT_UNKNOWN),
        },
    [COMMIT_SENDING] =
        {
            [EVENT_ACCEPTED] = ONE(COMMIT_LANDED),
            [EVENT_CONFLICT] = ONE(COMMIT_RECHECKING),
            [EVENT_REJECTED] = ONE(COMMIT_RECHECKING),
            [EVENT_THROTTLED] = ONE(COMMIT_RECHECKING),
            [EVENT_REFUSED] = ONE(COMMIT_RECHECKING),
            [EVENT_NOT_SENT] = AGAIN,
            [EVENT_NO_ANSWER] = ONE(COMMIT_SETTLING),
        },
    [COMMIT_RECHECKING] =
        {
            [EVENT_PASSING_FAULT] = ONE(COMMIT_RECHECKING) | ONE(COMMIT_UNKNOWN),
            [EVENT_LASTING_FAULT] = ONE(COMMIT_UNKNOWN),
            [EVENT_SAW_LANDED] = ONE(COMMIT_LANDED),
            [EVENT_SAW_LOST] = AGAIN,
            [EVENT_SAW_OUTNUMBERED] = AGAIN,
            [EVENT_SAW_OPEN] = AGAIN,
            [EVENT_SAW_GAP] = ONE(COMMIT_UNKNOWN),
        },
    [COMMIT_SETTLING] =
        {
            [EVENT_PASSING_FAULT] = KEEP_SETTLING,
            [EVENT_LASTING_FAULT] = ONE(COMMIT_UNKNOWN),
            [EVENT_SAW_LANDED] = ONE(COMMIT_LANDED),
            [EVENT_SAW_LOST] = AGAIN,
            [EVENT_SAW_OUTNUMBERED] = AGAIN | RESEND,
            [EVENT_SAW_OPEN] = RESEND,
            [EVENT_SAW_GAP] = ONE(COMMIT_UNKNOWN),
        },
    [COMMIT_RESENDING] =
        {
            [EVENT_ACCEPTED] = ONE(COMMIT_LANDED),
            [EVENT_CONFLICT] = ONE(COMMIT_SETTLING),
            [EVENT_REJECTED] = ONE(COMMIT_SETTLING),
            [EVENT_THROTTLED] = ONE(COMMIT_SETTLING),
            [EVENT_REFUSED] = ONE(COMMIT_SETTLING),
            [EVENT_NOT_SENT] = ONE(COMMIT_SETTLING),
            [EVENT_NO_ANSWER] = ONE(COMMIT_SETTLING),
        },
    [COMMIT_UNNEEDED] = {[EVENT_NOT_WITHDRAWN] = ONE(COMMIT_UNKNOWN)},
    [COMMIT_FAILED] = {[EVENT_NOT_WITHDRAWN] = ONE(COMMIT_UNKNOWN)},
};

const char *commit_state_name(commit_state state) {
    static const char *const names[COMMIT_STATE_COUNT] = {
        "preparing",  "sending", "checking the refusal", "settling", "sending again", "landed",
        "not needed", "failed",  "outcome unknown"};
    return names[state];
}

const char *commit_event_name(commit_event event) {
    static const char *const names[COMMIT_EVENT_COUNT] = {
        [EVENT_READY] = "ready",
        [EVENT_NOTHING_TO_DO] = "nothing to do",
        [EVENT_PASSING_FAULT] = "a fault that may pass",
        [EVENT_LASTING_FAULT] = "a lasting fault",
        [EVENT_ACCEPTED] = "accepted",
        [EVENT_CONFLICT] = "a conflict",
        [EVENT_REJECTED] = "rejected",
        [EVENT_THROTTLED] = "throttled",
        [EVENT_REFUSED] = "refused",
        [EVENT_NOT_SENT] = "not sent",
        [EVENT_NO_ANSWER] = "no clear answer",
        [EVENT_SAW_LANDED] = "the table holds it",
        [EVENT_SAW_LOST] = "the table has moved on without it",
        [EVENT_SAW_OUTNUMBERED] = "another branch took its sequence number",
        [EVENT_SAW_OPEN] = "it has not landed, and still could",
        [EVENT_SAW_GAP] = "the table no longer tells",
        [EVENT_NOT_WITHDRAWN] = "the journal cannot be changed"};
    return names[event];
}

bool commit_transition_declared(commit_state from, commit_event event, commit_state to) {
    return (transitions[from][event] & ONE(to)) != 0;
}

static commit_state rebuild_or_fail(const commit_machine *machine, commit_input input) {
    bool may = input.time_left_ms > 0 && machine->rebuilds < machine->policy.most_rebuilds;
    return may ? COMMIT_PREPARING : COMMIT_FAILED;
}

static commit_state after_preparing(const commit_machine *machine, commit_input input) {
    switch (input.event) {
    case EVENT_READY:
        return COMMIT_SENDING;
    case EVENT_NOTHING_TO_DO:
        return COMMIT_UNNEEDED;
    case EVENT_PASSING_FAULT:
        return rebuild_or_fail(machine, input);
    default:
        return COMMIT_FAILED;
    }
}

static commit_state after_sending(commit_machine *machine, commit_input input) {
    machine->refusal = input.event;
    machine->resend_refused = false;
    machine->looks = 0;
    switch (input.event) {
    case EVENT_ACCEPTED:
        return COMMIT_LANDED;
    case EVENT_NOT_SENT:
        return rebuild_or_fail(machine, input);
    case EVENT_NO_ANSWER:
        return COMMIT_SETTLING;
    default:
        return COMMIT_RECHECKING;
    }
}

static commit_state after_rechecking(const commit_machine *machine, commit_input input) {
    if (input.event == EVENT_SAW_LANDED)
        return COMMIT_LANDED;
    if (input.event == EVENT_PASSING_FAULT && input.time_left_ms > 0)
        return COMMIT_RECHECKING;
    if (input.event == EVENT_PASSING_FAULT || input.event == EVENT_LASTING_FAULT ||
        input.event == EVENT_SAW_GAP)
        return COMMIT_UNKNOWN;
    bool overtaken = machine->refusal == EVENT_REJECTED && input.event != EVENT_SAW_OPEN;
    bool passing = machine->refusal == EVENT_CONFLICT || machine->refusal == EVENT_THROTTLED;
    return passing || overtaken ? rebuild_or_fail(machine, input) : COMMIT_FAILED;
}

static commit_state after_settling(const commit_machine *machine, commit_input input) {
    bool has_time = input.time_left_ms > 0;
    switch (input.event) {
    case EVENT_SAW_LANDED:
        return COMMIT_LANDED;
    case EVENT_SAW_LOST:
        return rebuild_or_fail(machine, input);
    case EVENT_SAW_OUTNUMBERED:
        /* Some catalogs accept a used sequence number. A refused resend rules that out. */
        if (machine->resend_refused)
            return rebuild_or_fail(machine, input);
        return has_time ? COMMIT_RESENDING : COMMIT_UNKNOWN;
    case EVENT_SAW_OPEN:
        return has_time ? COMMIT_RESENDING : COMMIT_UNKNOWN;
    case EVENT_PASSING_FAULT:
        return has_time ? COMMIT_SETTLING : COMMIT_UNKNOWN;
    default:
        return COMMIT_UNKNOWN;
    }
}

static commit_state after_resending(commit_machine *machine, commit_input input) {
    machine->resend_refused = input.event == EVENT_CONFLICT || input.event == EVENT_REJECTED;
    return input.event == EVENT_ACCEPTED ? COMMIT_LANDED : COMMIT_SETTLING;
}

static commit_state next_state(commit_machine *machine, commit_input input) {
    if (input.event == EVENT_NOT_WITHDRAWN)
        return COMMIT_UNKNOWN;
    switch (machine->state) {
    case COMMIT_PREPARING:
        return after_preparing(machine, input);
    case COMMIT_SENDING:
        return after_sending(machine, input);
    case COMMIT_RECHECKING:
        return after_rechecking(machine, input);
    case COMMIT_SETTLING:
        return after_settling(machine, input);
    case COMMIT_RESENDING:
        return after_resending(machine, input);
    default:
        return machine->state;
    }
}

static int64_t jitter_ms(const retry_policy *policy, int64_t round, commit_input input) {
    int64_t most = input.event == EVENT_CONFLICT && policy->max_conflict_wait_ms > 0
                       ? policy->max_conflict_wait_ms
                       : policy->max_wait_ms;
    int64_t cap = most < input.time_left_ms ? most : input.time_left_ms;
    int64_t ceiling = policy->min_wait_ms > 0 ? policy->min_wait_ms : 1;
    for (; round > 0 && ceiling < cap; round--)
        ceiling *= 2;
    ceiling = ceiling < cap ? ceiling : cap;
    return (int64_t)(input.entropy % ((uint64_t)ceiling + 1));
}

static int64_t delay_ms(commit_machine *machine, commit_state from, commit_input input) {
    const retry_policy *policy = &machine->policy;
    commit_state to = machine->state;
    if (to == COMMIT_PREPARING) {
        int64_t round = machine->rebuilds++;
        bool looked = from == COMMIT_RECHECKING || from == COMMIT_SETTLING;
        return looked && policy->rebuilds_from_look ? 0 : jitter_ms(policy, round, input);
    }
    if (to == COMMIT_SETTLING || to == from)
        return jitter_ms(policy, machine->looks++, input);
    if (to == COMMIT_RECHECKING && policy->rebuilds_from_look)
        return jitter_ms(policy, machine->rebuilds, input);
    return 0;
}

commit_action commit_step(commit_machine *machine, commit_input input) {
    commit_state from = machine->state;
    commit_state to = next_state(machine, input);
    if (!commit_transition_declared(from, input.event, to)) {
        /* A bug in the driver. Stop where no file is touched. */
        machine->state = commit_is_over(machine) ? from : COMMIT_UNKNOWN;
        return (commit_action){0};
    }
    machine->state = to;
    machine->catalog_refused =
        from == COMMIT_RECHECKING && to == COMMIT_FAILED && machine->refusal != EVENT_THROTTLED;
    bool discard = to == COMMIT_PREPARING || to == COMMIT_UNNEEDED || to == COMMIT_FAILED;
    return (commit_action){discard, delay_ms(machine, from, input)};
}
