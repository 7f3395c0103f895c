/* The state machine that every commit goes through. It does no I/O: an event goes in, and an action
 * comes out. Each state names the work that protocol.c does next, and that work yields the next
 * event. To "look" is to load the table and see what it proves about the request. */
#ifndef ICEFENCE_COMMIT_MACHINE_H
#define ICEFENCE_COMMIT_MACHINE_H

#include <stdbool.h>
#include <stdint.h>

typedef enum {
    COMMIT_PREPARING,  /* load, validate, write the files */
    COMMIT_SENDING,    /* send the request for the first time */
    COMMIT_RECHECKING, /* it was refused: look at the table */
    COMMIT_SETTLING,   /* it may have landed, or may yet: look at the table */
    COMMIT_RESENDING,  /* send the same bytes again */
    /* Final. */
    COMMIT_LANDED,
    COMMIT_UNNEEDED,
    COMMIT_FAILED,
    COMMIT_UNKNOWN,
    COMMIT_STATE_COUNT
} commit_state;

typedef enum {
    /* From preparing. */
    EVENT_READY,
    EVENT_NOTHING_TO_DO,
    /* From preparing or looking. */
    EVENT_PASSING_FAULT,
    EVENT_LASTING_FAULT,
    /* From sending. */
    EVENT_ACCEPTED,
    EVENT_CONFLICT,  /* 409 */
    EVENT_REJECTED,  /* 400, which older catalogs also give for a stale sequence number */
    EVENT_THROTTLED, /* 429 */
    EVENT_REFUSED,   /* another 4xx */
    EVENT_NOT_SENT,  /* no connection */
    EVENT_NO_ANSWER, /* 5xx, a timeout, a reset, or a reply that makes no sense */
    /* From looking. */
    EVENT_SAW_LANDED,
    EVENT_SAW_LOST,        /* it never landed, and the branch has moved on */
    EVENT_SAW_OUTNUMBERED, /* it never landed, and another branch took its sequence number */
    EVENT_SAW_OPEN,        /* it has not landed, and still could */
    EVENT_SAW_GAP,         /* the history no longer tells */
    /* From discarding. */
    EVENT_NOT_WITHDRAWN, /* the journal cannot be changed, so recovery may yet send the request */
    COMMIT_EVENT_COUNT
} commit_event;

typedef struct {
    int64_t min_wait_ms;
    int64_t max_wait_ms;
    int64_t most_rebuilds;
    bool rebuilds_from_look; /* a rebuild loads nothing itself, so the wait comes before the look */
    int64_t max_conflict_wait_ms; /* if so, a lower ceiling for that wait after a 409; or 0 */
} retry_policy;

/* Starts in COMMIT_PREPARING, or in COMMIT_SETTLING for a commit that was sent earlier. */
typedef struct {
    commit_state state;
    retry_policy policy;
    commit_event refusal; /* the reply that led to COMMIT_RECHECKING */
    bool resend_refused;
    bool catalog_refused; /* in COMMIT_FAILED: the last word was a refusal by the catalog */
    int64_t rebuilds;
    int64_t looks;
} commit_machine;

typedef struct {
    commit_event event;
    int64_t time_left_ms;
    uint64_t entropy; /* for the jitter */
} commit_input;

typedef struct {
    bool discard;     /* the attempt is proven not to land: its files may be deleted */
    int64_t delay_ms; /* to wait before the work of the new state */
} commit_action;

commit_action commit_step(commit_machine *machine, commit_input input);

static inline bool commit_is_over(const commit_machine *machine) {
    return machine->state >= COMMIT_LANDED;
}

/* For traces. */
const char *commit_state_name(commit_state state);
const char *commit_event_name(commit_event event);

/* Whether `event` is declared to lead from one state to the other. */
bool commit_transition_declared(commit_state from, commit_event event, commit_state to);

#endif
