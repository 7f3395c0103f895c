/* Goes through the journal's slots, and tries to lock each. One that is locked already belongs to a
 * running writer, and is left alone. A request is sent again only if all its files still exist. */
#include "commit/recover.h"

#include "commit/attempt.h"
#include "commit/evidence.h"
#include "rest/features.h"

enum {
    DELETION_MS_PER_FILE = 100,
    PRESENCE_TIMEOUT_MS = 60 * 1000,
};

const char *recovery_outcome_name(recovery_outcome outcome) {
    static const char *const names[] = {"committed", "removed", "running", "unsettled",
                                        "abandoned"};
    return names[outcome];
}

typedef struct {
    commit_run run;
    journaled_attempt attempt;
    error undeleted; /* why files remain, if its code is set */
} recovery_run;

static status delete_written(const recovery_run *self, error *err) {
    SCRATCH(scope);
    const commit_run *run = &self->run;
    resolved_table table;
    TRY(resolve_table(&scope, run->client, &run->table,
                      &(resolve_options){.allow_missing_ref = true}, &table, err));
    const text_list *files = &self->attempt.record->written;
    table.store.due = deadline_in(client_timeout_ms(run->client, run->catalog) +
                                  (int64_t)files->count * DELETION_MS_PER_FILE);
    for (size_t i = 0; i < files->count; i++) {
        location file;
        TRY(storage_locate(&scope, &table.store, files->items[i], &file, err));
        if (!text_ends_with(file.path, ".avro")) /* manifests are never sent in parts */
            storage_abort_unfinished(&table.store, &file);
        status deleted = storage_delete(&table.store, &file, err);
        /* Such a catalog may allow no deletion, and collects orphans itself. */
        TRY(catalog_has_trait(run->catalog, TRAIT_OWNS_FILES) ? OK : deleted);
    }
    return OK;
}

static status check_present(const storage *store, const text_list *files, error *err) {
    for (size_t i = 0; i < files->count; i++) {
        SCRATCH(scope);
        location file;
        stored_file info;
        TRY(storage_locate(&scope, store, files->items[i], &file, err));
        TRY_IN(storage_stat(store, &file, &info, err), err, "it cannot be sent again");
    }
    return OK;
}

static commit_event read_reply(commit_run *run, slice body, error *err) {
    const recovery_run *self = run->context;
    return attempt_read_reply(&self->attempt, run, body, err);
}

static status look(commit_run *run, bool all_snapshots, commit_event *seen, error *err) {
    const recovery_run *self = run->context;
    SCRATCH(scope);
    resolved_table table;
    TRY(attempt_look(&scope, &self->attempt, run, all_snapshots, &table, seen, err));
    if (*seen != EVENT_SAW_OPEN && *seen != EVENT_SAW_OUTNUMBERED)
        return OK;
    /* Someone may have tidied up after the dead writer, and its request must not land without its
     * files. */
    table.store.due = deadline_in(PRESENCE_TIMEOUT_MS);
    TRY(check_present(&table.store, &self->attempt.record->written, err));
    return check_present(&table.store, &self->attempt.record->registered, err);
}

static status discard(commit_run *run, error *err) {
    recovery_run *self = run->context;
    TRY(attempt_withdraw(&self->attempt, err));
    error trouble;
    if (delete_written(self, &trouble) == OK)
        attempt_forget(&self->attempt);
    else
        self->undeleted = trouble;
    return OK;
}

static const commit_steps steps = {.read_reply = read_reply, .look = look, .discard = discard};

static status settle(recovery_run *self, recovery_outcome *outcome, error *err) {
    commit_run *run = &self->run;
    attempt_attach(&self->attempt, run);
    run->machine.state = COMMIT_SETTLING;
    run->due = deadline_in(commit_retry_settings(run->catalog, NULL, &run->machine.policy));
    run->machine.policy.most_rebuilds = 0;
    status result = attempt_run_to_end(&self->attempt, run, err);
    if (run->machine.state == COMMIT_LANDED)
        *outcome = RECOVERED_COMMITTED;
    if (run->machine.state != COMMIT_FAILED)
        return result;
    *err = self->undeleted;
    return err->code;
}

/* One bit tells "never sent" from "sent", so the table has a say before any file is deleted. */
static status has_landed(recovery_run *self, bool *landed, error *err) {
    SCRATCH(scope);
    resolved_table table;
    commit_event seen = EVENT_SAW_GAP;
    TRY(commit_load(&scope, &self->run, (resolve_options){.all_snapshots = true}, &table, err));
    TRY(evidence_in_table(self->run.client, &table, self->attempt.record, &seen, err));
    *landed = seen == EVENT_SAW_LANDED;
    return OK;
}

static status recover_slot(arena *holder, client *from, const journal_entry *entry,
                           const journal_slot *slot, recovery_outcome *outcome, error *err) {
    recovery_run self = {
        .run = {.name = "recovery", .steps = &steps, .context = &self, .client = from},
        .attempt = {&entry->attempt, *slot, entry->state == SLOT_SENT}};
    commit_run *run = &self.run;
    TRY(table_ref_parse(holder, slice_of(entry->attempt.table), &run->table, err));
    run->table.ref = entry->attempt.branch;
    TRY(client_catalog(from, run->table.catalog, &run->catalog, err));
    *outcome = RECOVERED_REMOVED;
    if (entry->state == SLOT_SENT)
        return settle(&self, outcome, err);
    bool landed = false;
    TRY(has_landed(&self, &landed, err));
    if (landed)
        *outcome = RECOVERED_COMMITTED;
    else
        TRY(delete_written(&self, err));
    return journal_set(slot, SLOT_IDLE, err);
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

static status note_damage(arena *scope, const journal_entry *entry, bool abandoned, recoveries *out,
                          error *err) {
    static const commit_attempt unknown = {.table = "", .branch = "", .snapshot_id = ABSENT};
    const char *reason = text_format(
        scope, "%s is damaged, so the outcome of its last commit is unknown; nothing was deleted",
        entry->path);
    TRY_ALLOC(reason, err);
    return note(scope, entry->attempt.table ? &entry->attempt : &unknown,
                abandoned ? RECOVERED_ABANDONED : RECOVERED_UNSETTLED, reason, out, err);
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
    if (entry.state == SLOT_DAMAGED) {
        if (abandon)
            TRY(journal_set_aside(&slot, err));
        return note_damage(scope, &entry, abandon, out, err);
    }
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

status recover_list_unknown(arena *scope, const client *from, recoveries *out, error *err) {
    SCRATCH(work);
    *out = (recoveries){0};
    journal_entries entries;
    TRY(journal_list(&work, from->state_dir, &entries, err));
    for (size_t i = 0; i < entries.count; i++) {
        SCRATCH(holder);
        journal_entry entry = entries.items[i];
        status seen = journal_inspect(&holder, &entry, err);
        if (seen == ERR_TIMEOUT)
            continue;
        TRY(seen);
        if (entry.state == SLOT_DAMAGED)
            TRY(note_damage(scope, &entry, false, out, err));
        else if (entry.state == SLOT_SENT && entry.attempt.table)
            TRY(note(scope, &entry.attempt, RECOVERED_UNSETTLED, NULL, out, err));
    }
    return OK;
}
