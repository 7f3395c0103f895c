/* One loop: do the work of the machine's state (prepare, send or look), turn the outcome into an
 * event, pass that to the machine, and then discard files or wait as it says. The catalog's HTTP
 * statuses become events here. */
#include "commit/protocol.h"

#include "base/assert.h"
#include "base/os.h"
#include "base/random.h"
#include "base/trace.h"
#include "net/retry_after.h"

#include <inttypes.h>

enum {
    DEFAULT_TOTAL_TIMEOUT_MS = 60 * 1000,
    DEFAULT_MIN_WAIT_MS = 10,
    DEFAULT_MAX_WAIT_MS = 2000,
};

static int64_t retry_setting(const catalog *in, const table_metadata *table, const char *key,
                             int64_t fallback) {
    int64_t stated = table ? pairs_int(&table->properties, key, fallback) : fallback;
    return pairs_int(catalog_settings(in), key, stated < 0 ? fallback : stated);
}

int64_t commit_retry_settings(const catalog *in, const table_metadata *table,
                              retry_policy *policy) {
    policy->min_wait_ms = retry_setting(in, table, "commit.retry.min-wait-ms", DEFAULT_MIN_WAIT_MS);
    policy->max_wait_ms = retry_setting(in, table, "commit.retry.max-wait-ms", DEFAULT_MAX_WAIT_MS);
    policy->most_rebuilds = retry_setting(in, table, "commit.retry.num-retries", INT64_MAX);
    return retry_setting(in, table, "commit.retry.total-timeout-ms", DEFAULT_TOTAL_TIMEOUT_MS);
}

commit_event commit_fault(status failure) {
    bool passing = failure == ERR_UNAVAILABLE || failure == ERR_TIMEOUT || failure == ERR_CONFLICT;
    return passing ? EVENT_PASSING_FAULT : EVENT_LASTING_FAULT;
}

status commit_load(arena *scope, commit_run *run, resolve_options options, resolved_table *out,
                   error *err) {
    options.allow_missing_ref = true;
    status result = resolve_table(scope, run->client, &run->table, &options, out, err);
    run->error_names_table = result != OK;
    return result;
}

static commit_event commit_reply_event(status sent, const http_response *response) {
    if (sent != OK)
        return response->sent ? EVENT_NO_ANSWER : EVENT_NOT_SENT;
    switch (response->code) {
    case 200:
        return EVENT_ACCEPTED;
    case 400:
        return EVENT_REJECTED;
    case 409:
        return EVENT_CONFLICT;
    case 429:
        return EVENT_THROTTLED;
    case 408: /* a gateway's timeout, like 499, says nothing of the server behind it */
    case 499:
        return EVENT_NO_ANSWER;
    default:
        return response->code / 100 == 4 ? EVENT_REFUSED : EVENT_NO_ANSWER;
    }
}

deadline commit_request_due(const commit_run *run) {
    return deadline_in(run->request_timeout_ms ? run->request_timeout_ms
                                               : client_timeout_ms(run->client, run->catalog));
}

/* A key may be reused only for as long as the catalog promises to remember it. */
static status idempotency_key(arena *scope, const commit_run *run, const char **key, error *err) {
    const catalog_config *stated = NULL;
    TRY(catalog_get_config(scope, run->catalog, commit_request_due(run), &stated, err));
    int64_t lifetime_ms = stated->idempotency_lifetime_ms;
    bool valid = lifetime_ms > 0 && os->wall_ms() - run->began_ms < lifetime_ms;
    *key = valid ? run->idempotency_key : NULL;
    return OK;
}

/* The wait that Retry-After asks for. One that outlasts the commit ends its time instead, so the
 * table is looked at once more and nothing else is sent. */
static int64_t asked_wait_ms(commit_run *run, const http_response *response, error *err) {
    int64_t asked_ms =
        response->code == 429 || response->code >= 500 ? retry_after_ms(response) : 0;
    if (asked_ms <= 0 || asked_ms < deadline_left_ms(run->due))
        return asked_ms;
    run->due = deadline_in(0);
    error_advise(err, "it asks for a wait of %" PRId64 " s, past commit.retry.total-timeout-ms",
                 asked_ms / 1000);
    return 0;
}

static commit_event send_request(commit_run *run, int64_t *least_wait_ms, error *err) {
    ASSERT(run->request);
    SCRATCH(scope);
    catalog_request request = {.method = "POST",
                               .route = ROUTE_TABLE,
                               .id = &run->table.id,
                               .body = slice_of(run->request)};
    if (idempotency_key(&scope, run, &request.idempotency_key, err) != OK)
        return EVENT_NOT_SENT;
    request.due = commit_request_due(run);
    http_response response = {0};
    run->sends++;
    status sent = catalog_send(&scope, run->catalog, &request, &response, err);
    commit_event event = commit_reply_event(sent, &response);
    if (event == EVENT_ACCEPTED) {
        event = run->steps->read_reply(run, response.body, err);
    } else if (sent == OK) {
        catalog_explain(run->catalog, &response, err);
        *least_wait_ms = asked_wait_ms(run, &response, err);
    }
    run->unanswered |= event == EVENT_NO_ANSWER;
    return event;
}

static commit_event look(commit_run *run, error *err) {
    commit_event seen = EVENT_SAW_GAP;
    error trouble;
    /* The short reply mostly holds a proof, so it is tried first. */
    status result = run->steps->look(run, run->all_snapshots, &seen, &trouble);
    if (result == OK && seen == EVENT_SAW_GAP && !run->all_snapshots)
        result = run->steps->look(run, true, &seen, &trouble);
    if (result != OK) {
        *err = trouble;
        /* A replica that lags is refused as an older state, and may catch up. */
        return result == ERR_FENCED ? EVENT_PASSING_FAULT : commit_fault(result);
    }
    if (seen == EVENT_SAW_GAP)
        error_set(err, ERR_UNKNOWN, "the table was replaced, or that part of its history expired");
    else
        *err = run->answer; /* not the fault of an earlier look */
    run->error_names_table = false;
    return seen;
}

static commit_event work(commit_run *run, int64_t *least_wait_ms, error *err) {
    run->error_names_table = false;
    switch (run->machine.state) {
    case COMMIT_PREPARING:
        return run->steps->prepare(run, err);
    case COMMIT_SENDING:
    case COMMIT_RESENDING: {
        commit_event event = send_request(run, least_wait_ms, err);
        run->answer = *err;
        return event;
    }
    default:
        return look(run, err);
    }
}

static commit_action step(commit_run *run, commit_event event, const error *cause) {
    commit_state from = run->machine.state;
    commit_action action =
        commit_step(&run->machine, (commit_input){event, deadline_left_ms(run->due), random_u64()});
    ASSERT(commit_transition_declared(from, event, run->machine.state));
    bool fault = event == EVENT_PASSING_FAULT || event == EVENT_LASTING_FAULT;
    TRACE("commit", "%s on %s, %s: %s%s%s -> %s after %" PRId64 " ms", run->name,
          run->table.id.name, commit_state_name(from), commit_event_name(event), fault ? ": " : "",
          fault ? cause->message : "", commit_state_name(run->machine.state), action.delay_ms);
    return action;
}

status commit_run_to_end(commit_run *run, error *err) {
    const commit_machine *machine = &run->machine;
    if (run->answer.code == OK)
        error_set(&run->answer, ERR_UNAVAILABLE, "the request may still be on its way");
    error cause = run->answer;
    while (!commit_is_over(machine)) {
        int64_t least_wait_ms = 0;
        commit_event event = work(run, &least_wait_ms, &cause);
        commit_action action = step(run, event, &cause);
        error trouble;
        if (action.discard && run->steps->discard && run->steps->discard(run, &trouble) != OK) {
            cause = trouble;
            run->error_names_table = false;
            action = step(run, EVENT_NOT_WITHDRAWN, &cause);
        }
        if (least_wait_ms > action.delay_ms) {
            TRACE("commit", "waiting %" PRId64 " ms, as Retry-After asks", least_wait_ms);
            action.delay_ms = least_wait_ms;
        }
        if (action.delay_ms > 0)
            os->sleep_us(action.delay_ms * 1000);
    }
    if (machine->state == COMMIT_LANDED || machine->state == COMMIT_UNNEEDED)
        return OK;
    ASSERT(cause.code != OK);
    *err = cause;
    if (machine->state == COMMIT_FAILED && machine->rebuilds > 0 &&
        commit_fault(cause.code) == EVENT_PASSING_FAULT)
        error_advise(err, "gave up after %" PRId64 " attempts", machine->rebuilds + 1);
    return err->code;
}
