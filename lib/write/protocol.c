/* Enforces the second half of W2 (Files first): a request goes out only after its files are
 * complete and the journal says, durably, that it may have been sent. */
#include "write/protocol.h"

#include "base/os.h"
#include "base/random.h"

#include <inttypes.h>
#include <stdio.h>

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

commit_event commit_reply_event(status sent, const http_response *response) {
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
        return EVENT_NOT_SENT;
    case 408: /* a gateway's timeout, like 499, says nothing of the server behind it */
    case 499:
        return EVENT_NO_ANSWER;
    default:
        return response->code / 100 == 4 ? EVENT_REFUSED : EVENT_NO_ANSWER;
    }
}

deadline commit_request_due(const commit_run *run) {
    return deadline_in(client_timeout_ms(run->client, run->catalog));
}

/* A key may be reused only for as long as the catalog promises to remember it. */
static status idempotency_key(arena *scope, const commit_run *run, const char **key, error *err) {
    const catalog_offer *offer = NULL;
    TRY(catalog_get_offer(scope, run->catalog, commit_request_due(run), &offer, err));
    int64_t lifetime_ms = offer->idempotency_lifetime_ms;
    bool valid = lifetime_ms > 0 && os->wall_ms() - run->attempt->began_ms < lifetime_ms;
    *key = valid ? run->attempt->idempotency_key : NULL;
    return OK;
}

static bool names_snapshot(slice body, int64_t id) {
    char digits[24];
    size_t size = (size_t)snprintf(digits, sizeof digits, "%" PRId64, id);
    return body.size > 0 && memmem(body.data, body.size, digits, size) != NULL;
}

static commit_event send_request(commit_run *run, error *err) {
    SCRATCH(scope);
    catalog_request request = {.method = "POST",
                               .route = ROUTE_TABLE,
                               .id = &run->table.id,
                               .body = slice_of(run->attempt->request)};
    if (idempotency_key(&scope, run, &request.idempotency_key, err) != OK)
        return EVENT_NOT_SENT;
    request.due = commit_request_due(run);
    http_response response = {0};
    status sent = catalog_send(&scope, run->catalog, &request, &response, err);
    commit_event event = commit_reply_event(sent, &response);
    if (event == EVENT_ACCEPTED && !names_snapshot(response.body, run->attempt->snapshot_id)) {
        error_set(err, ERR_MALFORMED, "the reply of catalog '%s' does not hold the snapshot",
                  catalog_name(run->catalog));
        return EVENT_NO_ANSWER;
    }
    if (sent == OK && event != EVENT_ACCEPTED)
        catalog_explain(run->catalog, &response, err);
    return event;
}

static status check_present(const storage *store, const text_list *files, error *err) {
    for (size_t i = 0; i < files->count; i++) {
        SCRATCH(scope);
        location file;
        stored_file info;
        TRY(storage_locate(&scope, store, files->items[i], &file, err));
        TRY(storage_stat(store, &file, &info, err));
    }
    return OK;
}

/* Someone may have tidied up after the dead writer, and its request must not land without files. */
static status check_resendable(const commit_run *run, const resolved_table *table, error *err) {
    storage store = table->store;
    store.due = deadline_in(DEFAULT_TOTAL_TIMEOUT_MS);
    TRY_IN(check_present(&store, &run->attempt->written, err), err, "it cannot be sent again");
    TRY_IN(check_present(&store, &run->attempt->registered, err), err, "it cannot be sent again");
    return OK;
}

static status look_with(const commit_run *run, bool all_snapshots, commit_event *seen, error *err) {
    SCRATCH(scope);
    resolved_table table;
    resolve_options options = {.all_snapshots = all_snapshots, .allow_missing_ref = true};
    TRY(resolve_table(&scope, run->client, &run->table, &options, &table, err));
    *seen = evidence_in_metadata(table.metadata, run->attempt);
    if (!all_snapshots && *seen != EVENT_SAW_LANDED &&
        evidence_number_may_be_shared(table.metadata, run->attempt))
        *seen = EVENT_SAW_GAP;
    if (*seen == EVENT_SAW_GAP && !all_snapshots)
        return OK;
    TRY(evidence_in_table(run->client, &table, run->attempt, seen, err));
    bool may_resend = *seen == EVENT_SAW_OPEN || *seen == EVENT_SAW_OUTNUMBERED;
    return may_resend && !run->prepare ? check_resendable(run, &table, err) : OK;
}

static commit_event look(const commit_run *run, error *err) {
    commit_event seen = EVENT_SAW_GAP;
    error trouble;
    /* The short reply mostly holds a proof, so it is tried first. */
    status result = look_with(run, run->all_snapshots, &seen, &trouble);
    if (result == OK && seen == EVENT_SAW_GAP && !run->all_snapshots)
        result = look_with(run, true, &seen, &trouble);
    if (result != OK)
        *err = trouble;
    else if (seen == EVENT_SAW_GAP)
        error_set(err, ERR_UNKNOWN, "the table was replaced, or that part of its history expired");
    /* A replica that lags is refused as an older state, and may catch up. */
    return result == OK ? seen : result == ERR_FENCED ? EVENT_PASSING_FAULT : commit_fault(result);
}

static commit_event prepare(commit_run *run, error *err) {
    commit_event event = run->prepare(run, err);
    run->recovery_may_send |= event == EVENT_READY;
    if (event == EVENT_READY && journal_set(&run->slot, SLOT_SENT, err) != OK)
        return EVENT_LASTING_FAULT;
    return event;
}

static commit_event work(commit_run *run, error *err) {
    switch (run->machine.state) {
    case COMMIT_PREPARING:
        return prepare(run, err);
    case COMMIT_SENDING:
    case COMMIT_RESENDING:
        return send_request(run, err);
    default:
        return look(run, err);
    }
}

static void discard(commit_run *run, error *cause) {
    error ignored, trouble;
    if (!run->attempt)
        return;
    /* So that recovery neither resends it nor forgets what could not be deleted. */
    if (journal_set(&run->slot, SLOT_WRITING, &trouble) == OK)
        run->recovery_may_send = false;
    else if (run->recovery_may_send) {
        commit_step(&run->machine, (commit_input){.event = EVENT_NOT_WITHDRAWN});
        *cause = trouble;
        return;
    }
    if (run->discard(run) && commit_is_over(&run->machine))
        (void)journal_set(&run->slot, SLOT_IDLE, &ignored);
}

static status conclude(const commit_run *run, const error *cause, error *err) {
    const commit_machine *machine = &run->machine;
    if (machine->state == COMMIT_LANDED)
        (void)journal_set(&run->slot, SLOT_IDLE, err); /* else recovery finds that it landed */
    if (machine->state == COMMIT_LANDED || machine->state == COMMIT_UNNEEDED)
        return OK;
    if (machine->state == COMMIT_UNKNOWN)
        return FAIL(err, ERR_UNKNOWN, "it is not known whether snapshot %" PRId64 " has landed: %s",
                    run->attempt ? run->attempt->snapshot_id : ABSENT, cause->message);
    *err = *cause;
    if (machine->rebuilds > 0 && commit_fault(cause->code) == EVENT_PASSING_FAULT)
        error_advise(err, "gave up after %" PRId64 " attempts", machine->rebuilds + 1);
    return err->code;
}

status commit_run_to_end(commit_run *run, error *err) {
    error cause = {ERR_UNAVAILABLE, "the request may still be on its way"};
    error answer = cause;
    while (!commit_is_over(&run->machine)) {
        bool sending =
            run->machine.state == COMMIT_SENDING || run->machine.state == COMMIT_RESENDING;
        commit_input input = {.event = work(run, &cause)};
        if (sending)
            answer = cause;
        else if (input.event >= EVENT_SAW_LOST && input.event <= EVENT_SAW_OPEN)
            cause = answer; /* not the fault of an earlier look */
        if (input.event != EVENT_READY)
            arena_free(&run->turn);
        input.time_left_ms = deadline_left_ms(run->due);
        input.entropy = random_u64();
        commit_action action = commit_step(&run->machine, input);
        if (action.discard)
            discard(run, &cause);
        if (action.delay_ms > 0)
            os->sleep_us(action.delay_ms * 1000);
    }
    return conclude(run, &cause, err);
}
