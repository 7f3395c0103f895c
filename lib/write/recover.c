#include "write/recover.h"

#include "write/protocol.h"

enum {
    DELETION_MS_PER_FILE = 100
};

const char *recovery_outcome_name(recovery_outcome outcome) {
    static const char *const names[] = {"committed", "removed", "running", "unsettled",
                                        "abandoned"};
    return names[outcome];
}

static status delete_written(const commit_run *run, error *err) {
    SCRATCH(scope);
    resolved_table table;
    TRY(resolve_table(&scope, run->client, &run->table,
                      &(resolve_options){.allow_missing_ref = true}, &table, err));
    const text_list *files = &run->attempt->written;
    table.store.due = deadline_in(client_timeout_ms(run->client, run->catalog) +
                                  (int64_t)files->count * DELETION_MS_PER_FILE);
    for (size_t i = 0; i < files->count; i++) {
        location file;
        TRY(storage_locate(&scope, &table.store, files->items[i], &file, err));
        TRY(storage_delete(&table.store, &file, err));
    }
    return OK;
}

/* The context is where a failure goes. */
static bool discard(commit_run *run) {
    error trouble;
    if (delete_written(run, &trouble) == OK)
        return true;
    *(error *)run->context = trouble;
    return false;
}

static status settle(commit_run *run, slot_state state, recovery_outcome *outcome, error *err) {
    *outcome = RECOVERED_REMOVED;
    if (state == SLOT_WRITING) {
        TRY(delete_written(run, err));
        return journal_set(&run->slot, SLOT_IDLE, err);
    }
    error trouble = {0};
    run->context = &trouble;
    run->machine.state = COMMIT_SETTLING;
    run->due = deadline_in(commit_retry_settings(run->catalog, NULL, &run->machine.policy));
    run->machine.policy.most_rebuilds = 0;
    status result = commit_run_to_end(run, err);
    run->context = NULL;
    if (run->machine.state == COMMIT_LANDED)
        *outcome = RECOVERED_COMMITTED;
    if (run->machine.state != COMMIT_FAILED)
        return result;
    *err = trouble;
    return trouble.code;
}

static status recover_slot(arena *holder, client *from, const journal_entry *entry,
                           const journal_slot *slot, recovery_outcome *outcome, error *err) {
    commit_run run = {
        .client = from, .slot = *slot, .attempt = &entry->attempt, .discard = discard};
    TRY(table_ref_parse(holder, slice_of(entry->attempt.table), &run.table, err));
    run.table.ref = entry->attempt.branch;
    TRY(client_catalog(from, run.table.catalog, &run.catalog, err));
    return settle(&run, entry->state, outcome, err);
}

static status note(arena *scope, const commit_attempt *attempt, recovery_outcome outcome,
                   const char *reason, recoveries *out, error *err) {
    recovery *next = VECTOR_PUSH(scope, out);
    TRY_ALLOC(next, err);
    *next = (recovery){text_copy(scope, attempt->table), text_copy(scope, attempt->branch),
                       attempt->snapshot_id, outcome, reason ? text_copy(scope, reason) : NULL};
    TRY_ALLOC(next->table && next->branch && (next->reason || !reason), err);
    return OK;
}

static bool is_chosen(const commit_attempt *attempt, const char *only) {
    return attempt->table && (!only || text_equal(only, attempt->table));
}

static status recover_entry(arena *scope, client *from, journal_entry entry, const char *only,
                            bool abandon, recoveries *out, error *err) {
    if (entry.attempt.table && !is_chosen(&entry.attempt, only))
        return OK;
    SCRATCH(holder);
    journal_slot slot;
    commit_attempt listed = entry.attempt;
    status taken = journal_take(&holder, &entry, &slot, err);
    if (taken == ERR_TIMEOUT)
        return listed.table ? note(scope, &listed, RECOVERED_RUNNING, NULL, out, err) : OK;
    TRY(taken);
    if (entry.state != SLOT_IDLE && !entry.attempt.table)
        return journal_set(&slot, SLOT_IDLE, err);
    if (!is_chosen(&entry.attempt, only))
        return OK;
    recovery_outcome outcome = RECOVERED_UNSETTLED;
    error reason;
    if (recover_slot(&holder, from, &entry, &slot, &outcome, &reason) == OK)
        return note(scope, &entry.attempt, outcome, NULL, out, err);
    if (abandon)
        TRY(journal_set(&slot, SLOT_IDLE, err));
    return note(scope, &entry.attempt, abandon ? RECOVERED_ABANDONED : RECOVERED_UNSETTLED,
                reason.message, out, err);
}

status recover_commits(arena *scope, client *from, const recover_options *options, recoveries *out,
                       error *err) {
    SCRATCH(work);
    *out = (recoveries){0};
    const char *only = NULL;
    if (options->only) {
        catalog *in = NULL;
        TRY(client_catalog(from, options->only->catalog, &in, err));
        table_ref name = {catalog_name(in), options->only->id, NULL, ABSENT};
        TRY_ALLOC(only = table_ref_text(&work, &name), err);
    }
    journal_entries entries;
    TRY(journal_list(&work, from->state_dir, &entries, err));
    for (size_t i = 0; i < entries.count; i++)
        TRY(recover_entry(scope, from, entries.items[i], only, options->abandon, out, err));
    return OK;
}
