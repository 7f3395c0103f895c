/* Supplies protocol.c with the steps of a commit that adds a snapshot. An attempt is in the journal
 * before its files are written, so that recovery can find them after a crash. */
#include "commit/snapshot_commit.h"

#include "base/assert.h"
#include "base/file.h"
#include "base/random.h"
#include "base/trace.h"
#include "commit/deletion_notice.h"
#include "commit/recent_commits.h"
#include "commit/snapshot_request.h"
#include "rest/features.h"

#include <inttypes.h>

enum {
    STORAGE_TIMEOUT_MS = 30 * 1000,
    STORAGE_MS_PER_FILE = 100,
    STORAGE_BYTES_PER_MS = 1000,
};

static deadline within_limit(const snapshot_commit *self, int64_t duration_ms) {
    deadline limit = self->limit;
    return limit.at_us ? deadline_earlier(limit, deadline_in(duration_ms))
                       : deadline_in(duration_ms);
}

void snapshot_commit_expect(snapshot_commit *commit, size_t files, int64_t bytes) {
    commit->storage_ms =
        STORAGE_TIMEOUT_MS + (int64_t)files * STORAGE_MS_PER_FILE + bytes / STORAGE_BYTES_PER_MS;
    commit->table.store.due = within_limit(commit, commit->storage_ms);
}

void snapshot_commit_yield(snapshot_commit *commit) {
    if (!commit->has_guests)
        turn_leave(commit->turn);
}

static void start_clock(snapshot_commit *self, const table_metadata *table) {
    commit_run *run = &self->run;
    run->due = within_limit(self, commit_retry_settings(run->catalog, table, &run->machine.policy));
}

static void wait_for_turn(snapshot_commit *self) {
    if (self->turn->name) {
        turn_renew(self->turn);
        return;
    }
    turn_join(self->turn, self->run.client, &self->run.table);
    (void)turn_wait(self->turn, self->run.due);
}

static status load(arena *scope, snapshot_commit *self, resolved_table *table, error *err) {
    resolve_options options = {.all_snapshots = self->run.all_snapshots, .for_sql = self->for_sql};
    TRY(commit_load(scope, &self->run, options, table, err));
    table->store.due = within_limit(self, self->storage_ms);
    if (self->first_seen.uuid && !text_equal(self->first_seen.uuid, table->metadata->uuid))
        return FAIL(err, ERR_FENCED, "the table was dropped and created again during the commit");
    return OK;
}

static status remember_first(snapshot_commit *self, const table_metadata *table, error *err) {
    for (size_t i = 0; i < table->properties.count; i++)
        TRY_ALLOC(pairs_add(self->scope, &self->first_seen.properties,
                            text_copy(self->scope, table->properties.items[i].key),
                            text_copy(self->scope, table->properties.items[i].value)),
                  err);
    TRY_ALLOC(self->first_seen.uuid = text_copy(self->scope, table->uuid), err);
    return OK;
}

static status describe_attempt(snapshot_commit *self, const commit_plan *plan, const snapshot *made,
                               const new_files *files, commit_attempt *out, error *err) {
    arena *scope = &self->attempt_scope;
    const resolved_table *table = &self->table;
    table_ref name = {catalog_name(table->catalog), table->ref.id, NULL, ABSENT};
    *out = (commit_attempt){.table = table_ref_text(scope, &name),
                            .table_uuid = table->metadata->uuid,
                            .branch = table->ref_name,
                            .snapshot_id = made->id,
                            .parent_id = made->parent_id,
                            .asserted_id = table->named_ref ? made->parent_id : ABSENT,
                            .sequence_number = made->sequence_number,
                            .idempotency_key = text_copy(scope, uuid_v7().text),
                            .began_ms = os->wall_ms()};
    TRY_ALLOC(out->table && out->idempotency_key, err);
    if (plan->witness) {
        out->witness_key = plan->witness;
        out->witness_before = pairs_text(&table->metadata->properties, plan->witness, "");
        out->witness_after = pairs_get(&plan->properties, plan->witness);
        ASSERT(out->witness_after && !text_equal(out->witness_before, out->witness_after));
    }
    for (size_t i = 0; i < files->count; i++)
        TRY_ALLOC(text_list_add(scope, &out->written, files->items[i].where.uri), err);
    for (size_t i = 0; i < plan->registered.count; i++)
        TRY_ALLOC(text_list_add(scope, &out->registered, plan->registered.items[i].uri), err);
    return OK;
}

/* The list is also the witness, which covers a table that has none yet. */
static status list_as_recent(snapshot_commit *self, const snapshot *made, commit_plan *plan,
                             error *err) {
    arena *scope = &self->attempt_scope;
    const char *list = NULL;
    TRY(recent_commits_add(scope, self->base.metadata, made, &list, err));
    TRY_ALLOC(pairs_add(scope, &plan->properties, RECENT_COMMITS_PROPERTY, list), err);
    if (!plan->witness)
        plan->witness = RECENT_COMMITS_PROPERTY;
    return OK;
}

static status build_attempt(snapshot_commit *self, commit_plan *plan, new_files *files,
                            error *err) {
    arena *scope = &self->attempt_scope;
    produced_snapshot made;
    TRY(produce_snapshot(&self->base, self->operation->name, &plan->change, &self->added, files,
                         &made, err));
    TRY(staging_record(scope, &self->staging, self->base.metadata, &plan->registered,
                       &plan->properties, err));
    if (catalog_has_trait(self->run.catalog, TRAIT_HEAD_ONLY))
        TRY(list_as_recent(self, &made.snapshot, plan, err));
    commit_request request = snapshot_request(scope, &self->base, &made, &plan->properties);
    if (self->operation->require)
        self->operation->require(self, &request);
    TRY(describe_attempt(self, plan, &made.snapshot, files, &self->record, err));
    TRACE("commit", "%s on %s: snapshot %" PRId64 " on parent %" PRId64 ", with %zu files to write",
          self->run.name, self->run.table.id.name, made.snapshot.id, made.snapshot.parent_id,
          files->count);
    return request_finish(&request, &self->table.ref.id, &self->record.request, err);
}

static status note_reusable(snapshot_commit *self, const new_files *files, error *err) {
    for (size_t i = 0; i < files->count; i++) {
        new_file *file = VECTOR_PUSH(&self->attempt_scope, &self->reusable);
        TRY_ALLOC(file, err);
        *file = files->items[i];
    }
    return OK;
}

static status record_attempt(snapshot_commit *self, const new_files *files, error *err) {
    ASSERT(!self->attempt.recovery_may_send);
    /* While the old record still names them. What stays behind is left to gc. */
    (void)outputs_delete_except(&self->outputs, &self->table.store, files);
    SCRATCH(holder);
    journal_slot slot;
    TRY(journal_acquire(&holder, self->run.client->state_dir, &slot, err));
    TRY(journal_begin(&slot, &self->record, err));
    if (self->attempt.record)
        TRY(journal_supersede(&self->attempt.slot, &slot, err));
    arena_free(&self->slot_scope);
    arena_adopt(&self->slot_scope, &holder);
    self->attempt = (journaled_attempt){.record = &self->record, .slot = slot};
    attempt_attach(&self->attempt, &self->run);
    return OK;
}

/* Registered files in a folder that gc covers may be on their way out; see deletion_notice.h. */
static status check_deletion_notices(snapshot_commit *self, const location_list *registered,
                                     error *err) {
    SCRATCH(scope);
    const commit_base *base = &self->base;
    const table_staging *staging = &self->staging;
    location_list exposed = {0};
    for (size_t i = 0; i < registered->count; i++) {
        const location *file = &registered->items[i];
        if (!location_below(&base->table->reply->table_folder, file) &&
            !location_below(&base->folders.data, file) &&
            !location_below(&base->folders.metadata, file) &&
            !(staging->owned && staging_holds(staging, file)))
            continue;
        location *slot = VECTOR_PUSH(&scope, &exposed);
        TRY_ALLOC(slot, err);
        *slot = *file;
    }
    if (exposed.count == 0)
        return OK;
    resolved_table now;
    TRY(load(&scope, self, &now, err));
    return notice_check(&self->first_seen, now.metadata, &now.store, &exposed, err);
}

static status plan_and_write(snapshot_commit *self, bool *ready, error *err) {
    arena *scope = &self->attempt_scope;
    /* If this attempt fails early, the next cannot say whether it adds what these manifests hold.
     */
    const char *reusable = self->added.layout;
    self->added.layout = NULL;
    TRY(base_load(scope, self->run.client, &self->table, &self->base, err));
    commit_plan plan = {.change = change_make(scope, &self->base)};
    TRY(self->operation->plan(self, &plan, err));
    size_t removed = plan.change.removed.entries.count;
    ASSERT(removed == 0 || (plan.read && self->needs_history));
    if (plan.read)
        TRY(validate_read(&self->base, plan.read, err));
    if (plan.change.added.count == 0 && removed == 0 && !plan.needed_without_files)
        return OK;
    self->added.layout = reusable;
    turn_renew(self->turn);
    self->reusable = (new_files){0};
    TRY(note_reusable(self, &plan.uploads, err));
    new_files files = plan.uploads;
    TRY(build_attempt(self, &plan, &files, err));
    TRY(note_reusable(self, &self->added.files, err));
    TRY(record_attempt(self, &files, err));
    TRY(outputs_write(&self->outputs, &self->table.store, &files, &self->progress, err));
    TRY(check_deletion_notices(self, &plan.registered, err));
    *ready = true;
    return OK;
}

static status prepare_attempt(snapshot_commit *self, bool *ready, error *err) {
    SCRATCH(scope);
    resolved_table table;
    wait_for_turn(self);
    bool first = !self->first_seen.uuid;
    int64_t began_us = os->monotonic_us();
    status loaded = load(&scope, self, &table, err);
    self->exchange_ms = (os->monotonic_us() - began_us) / 1000;
    turn_renew(self->turn);
    if (loaded == ERR_NOT_FOUND && first && self->may_create) {
        bool exists = false;
        self->run.error_names_table = false;
        TRY(self->operation->create_table(self, &exists, err));
        if (!exists)
            return OK;
        self->created = true;
        loaded = load(&scope, self, &table, err);
    }
    TRY(loaded);
    if (first)
        TRY(remember_first(self, table.metadata, err));
    /* Only now, since cleaning up after a failed load needs the last attempt's storage keys. */
    arena_free(&self->attempt_scope);
    arena_adopt(&self->attempt_scope, &scope);
    self->table = table;
    status built = plan_and_write(self, ready, err);
    if (first && (built == OK || built == ERR_CONFLICT))
        start_clock(self, table.metadata); /* reading and uploading a large batch do not count */
    return built;
}

static commit_event prepare(commit_run *run, error *err) {
    snapshot_commit *self = run->context;
    bool ready = false;
    status result = prepare_attempt(self, &ready, err);
    if (result == OK && !ready)
        return EVENT_NOTHING_TO_DO;
    turn_renew(self->turn);
    if (result == OK) {
        status marked = attempt_mark_sent(&self->attempt, err);
        self->sent_us = os->monotonic_us();
        return marked == OK ? EVENT_READY : EVENT_LASTING_FAULT;
    }
    if (self->has_guests) { /* the fault may be one of theirs */
        self->operation->drop_guests(self);
        self->has_guests = false;
        return EVENT_PASSING_FAULT;
    }
    bool never_reached = !self->first_seen.uuid && !self->created;
    return never_reached && !self->patient ? EVENT_LASTING_FAULT : commit_fault(result);
}

static commit_event read_reply(commit_run *run, slice body, error *err) {
    snapshot_commit *self = run->context;
    self->exchange_ms += (os->monotonic_us() - self->sent_us) / 1000;
    return attempt_read_reply(&self->attempt, run, body, err);
}

static status look(commit_run *run, bool all_snapshots, commit_event *seen, error *err) {
    const snapshot_commit *self = run->context;
    SCRATCH(scope);
    resolved_table table;
    return attempt_look(&scope, &self->attempt, run, all_snapshots, &table, seen, err);
}

/* Enforces W5 (Clean failure) for the files that we wrote. Those that the next attempt may use stay
 * until the machine is over. */
static status discard(commit_run *run, error *err) {
    snapshot_commit *self = run->context;
    snapshot_commit_yield(self);
    if (!self->attempt.record)
        return OK;
    bool was_sent = self->attempt.recovery_may_send;
    TRY(attempt_withdraw(&self->attempt, err));
    if (!commit_is_over(&run->machine)) {
        /* Now, since any time that passes after the next load is time in which to lose again. */
        if (was_sent)
            (void)outputs_delete_except(&self->outputs, &self->table.store, &self->reusable);
        return OK;
    }
    ASSERT(run->machine.state == COMMIT_FAILED || run->machine.state == COMMIT_UNNEEDED);
    storage *store = &self->table.store;
    store->due = deadline_in(client_timeout_ms(run->client, run->catalog) +
                             (int64_t)self->outputs.files.entries.count * STORAGE_MS_PER_FILE);
    if (outputs_delete_except(&self->outputs, store, &(new_files){0}) ||
        catalog_has_trait(run->catalog, TRAIT_OWNS_FILES))
        attempt_forget(&self->attempt);
    return OK;
}

static const commit_steps steps = {prepare, read_reply, look, discard};

status snapshot_commit_run(arena *scope, client *from, const table_ref *table,
                           snapshot_commit *commit, error *err) {
    commit_run *run = &commit->run;
    *run = (commit_run){.name = commit->operation->name,
                        .steps = &steps,
                        .context = commit,
                        .client = from,
                        .table = *table,
                        .all_snapshots = commit->needs_history};
    commit->scope = commit->outputs.scope = scope;
    commit->storage_ms = STORAGE_TIMEOUT_MS;
    commit->snapshot_id = ABSENT;
    if (table->snapshot_id != ABSENT)
        return FAIL(err, ERR_INVALID, "commits go to a branch, not to a snapshot id");
    TRY(client_catalog(from, table->catalog, &run->catalog, err));
    TRY(staging_of(scope, from, table, &commit->staging, err));
    start_clock(commit, NULL);
    commit_turn own_turn = {0}, *given_turn = commit->turn;
    commit->turn = given_turn ? given_turn : &own_turn;
    status result = attempt_run_to_end(&commit->attempt, run, err);
    turn_leave(&own_turn);
    commit->turn = given_turn;
    if (run->machine.state == COMMIT_LANDED)
        commit->snapshot_id = commit->record.snapshot_id;
    if (run->machine.state == COMMIT_UNKNOWN)
        error_advise(err, "its files are kept, and 'icefence recover' will settle it");
    arena_free(&commit->slot_scope);
    arena_free(&commit->added.scope);
    arena_free(&commit->attempt_scope);
    return result;
}
