/* Keeps an attempt's entry in the journal in step with what is known of its request.
 *
 * Enforces the second half of W2 (Files first): a request goes out only after its files are
 * complete and the journal says, durably, that it may have been sent. */
#include "commit/attempt.h"

#include "base/assert.h"
#include "commit/evidence.h"

#include <inttypes.h>
#include <stdio.h>

void attempt_attach(const journaled_attempt *attempt, commit_run *run) {
    run->request = attempt->record->request;
    run->idempotency_key = attempt->record->idempotency_key;
    run->began_ms = attempt->record->began_ms;
}

status attempt_mark_sent(journaled_attempt *attempt, error *err) {
    ASSERT(attempt->record && !attempt->recovery_may_send);
    attempt->recovery_may_send = true;
    return journal_set(&attempt->slot, SLOT_SENT, err);
}

static bool holds(slice body, const char *text) {
    return body.size > 0 && memmem(body.data, body.size, text, strlen(text)) != NULL;
}

/* The reply is the table's whole history, so it is searched, not parsed. The second text tells it
 * from a page that only quotes our request. */
commit_event attempt_read_reply(const journaled_attempt *attempt, const commit_run *run, slice body,
                                error *err) {
    char id[24];
    snprintf(id, sizeof id, "%" PRId64, attempt->record->snapshot_id);
    if (holds(body, id) && holds(body, "\"table-uuid\""))
        return EVENT_ACCEPTED;
    error_set(err, ERR_MALFORMED, "the reply of catalog '%s' does not hold the snapshot",
              catalog_name(run->catalog));
    return EVENT_NO_ANSWER;
}

status attempt_look(arena *scope, const journaled_attempt *attempt, commit_run *run,
                    bool all_snapshots, resolved_table *table, commit_event *seen, error *err) {
    ASSERT(attempt->recovery_may_send);
    const commit_attempt *record = attempt->record;
    TRY(commit_load(scope, run, (resolve_options){.all_snapshots = all_snapshots}, table, err));
    *seen = evidence_in_metadata(table->metadata, record);
    if (!all_snapshots && *seen != EVENT_SAW_LANDED &&
        evidence_number_may_be_shared(table->metadata, record))
        *seen = EVENT_SAW_GAP;
    if (*seen == EVENT_SAW_GAP && !all_snapshots)
        return OK;
    return evidence_in_table(run->client, table, record, seen, err);
}

status attempt_withdraw(journaled_attempt *attempt, error *err) {
    /* Not SLOT_IDLE yet, so that recovery still knows of the files if they cannot be deleted. */
    status result = journal_set(&attempt->slot, SLOT_WRITING, err);
    if (result != OK && attempt->recovery_may_send)
        return result;
    attempt->recovery_may_send = false;
    return OK;
}

void attempt_forget(const journaled_attempt *attempt) {
    error ignored;
    (void)journal_set(&attempt->slot, SLOT_IDLE, &ignored);
}

status attempt_run_to_end(const journaled_attempt *attempt, commit_run *run, error *err) {
    status result = commit_run_to_end(run, err);
    if (run->machine.state == COMMIT_LANDED)
        attempt_forget(attempt);
    if (run->machine.state != COMMIT_UNKNOWN)
        return result;
    ASSERT(attempt->recovery_may_send);
    error_prefix(err, "it is not known whether snapshot %" PRId64 " has landed",
                 attempt->record->snapshot_id);
    run->error_names_table = false;
    return err->code = ERR_UNKNOWN;
}
