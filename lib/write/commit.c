/* One attempt: load the table, admit the batches, build, record, write, and hand over to the
 * protocol. On a quiet table that is one load, one round of uploads, one fsync and the commit. */
#include "write/commit.h"

#include "base/file.h"
#include "write/admit.h"
#include "write/append.h"
#include "write/create.h"
#include "write/outputs.h"
#include "write/owned.h"
#include "write/sweep.h"

#include <inttypes.h>
#include <xxhash.h>

enum {
    TURN_WAIT_MS = 500,
    TURN_MOST_FILES = 64, /* more take too long to keep others waiting */
    STORAGE_TIMEOUT_MS = 30 * 1000,
    STORAGE_MS_PER_FILE = 100,
    STORAGE_BYTES_PER_MS = 1000,
};

typedef struct {
    arena *scope;
    commit_run run;
    intakes batches;
    const char *name;
    table_metadata first_seen; /* only its uuid and properties */
    arena claim;
    bool claimed;
    bool created; /* the table was missing when we began */
    commit_outputs outputs;
    int64_t storage_allowance_ms;

    arena added_scope;
    addition added;
    const char *added_for; /* the layout that `added` has, or NULL */

    arena slot_scope;
    arena attempt_scope;
    commit_attempt attempt;
    storage store; /* of the latest attempt */
} pending_commit;

const char *batch_outcome_name(batch_outcome outcome) {
    static const char *const names[] = {"failed", "committed", "already_committed", "empty"};
    return names[outcome];
}

static deadline within_limit(const pending_commit *self, int64_t duration_ms) {
    deadline limit = self->batches.options->limit;
    return limit.at_us ? deadline_earlier(limit, deadline_in(duration_ms))
                       : deadline_in(duration_ms);
}

static void start_clock(pending_commit *self, const table_metadata *table) {
    commit_run *run = &self->run;
    run->due = within_limit(self, commit_retry_settings(run->catalog, table, &run->machine.policy));
}

/* Writers on one host take turns, which spares them conflicts. Nothing else depends on it, so one
 * that is stuck delays the others only briefly. */
static void wait_for_turn(pending_commit *self) {
    commit_run *run = &self->run;
    SCRATCH(scope);
    error ignored;
    const char *name = table_id_text(&scope, &run->table.id);
    const char *path =
        name ? text_format(&scope, "%s/locks/turn-%016" PRIx64, run->client->state_dir,
                           (uint64_t)XXH3_64bits(name, strlen(name)))
             : NULL;
    if (path)
        (void)file_lock(&run->turn, path, true, within_limit(self, TURN_WAIT_MS), &ignored);
}

static status load(arena *scope, const pending_commit *self, resolved_table *table, error *err) {
    resolve_options options = {.all_snapshots = self->run.all_snapshots,
                               .for_sql = self->batches.options->for_sql,
                               .allow_missing_ref = true};
    TRY(resolve_table(scope, self->run.client, &self->run.table, &options, table, err));
    table->store.due = within_limit(self, self->storage_allowance_ms);
    if (self->first_seen.uuid && !text_equal(self->first_seen.uuid, table->metadata->uuid))
        return FAIL(err, ERR_FENCED, "the table was dropped and created again during the commit");
    return OK;
}

static status remember_first(pending_commit *self, const table_metadata *table, error *err) {
    for (size_t i = 0; i < table->properties.count; i++)
        TRY_ALLOC(pairs_add(self->scope, &self->first_seen.properties,
                            text_copy(self->scope, table->properties.items[i].key),
                            text_copy(self->scope, table->properties.items[i].value)),
                  err);
    TRY_ALLOC(self->first_seen.uuid = text_copy(self->scope, table->uuid), err);
    return OK;
}

static status take_in_files(pending_commit *self, resolved_table *table, bool *registers,
                            error *err) {
    intakes *all = &self->batches;
    TRY(intakes_list(all, table->reply, &table->store, err));
    int64_t files = 0;
    self->storage_allowance_ms = STORAGE_TIMEOUT_MS;
    for (size_t i = 0; i < all->count; i++) {
        const intake *item = &all->items[i];
        *registers |= !item->batch->upload;
        for (size_t k = 0; !item->refused && k < item->files.count; k++) {
            files += !item->inspected;
            self->storage_allowance_ms +=
                STORAGE_MS_PER_FILE +
                (item->sources ? item->sources[k].size / STORAGE_BYTES_PER_MS : 0);
        }
    }
    table->store.due = within_limit(self, self->storage_allowance_ms);
    if (files > TURN_MOST_FILES)
        arena_free(&self->run.turn);
    if (!self->claimed)
        TRY(owned_share_claim(&self->claim, self->run.client, all, table->store.due, err));
    self->claimed = true;
    return OK;
}

static status update_addition(pending_commit *self, const commit_base *base,
                              const admission *admitted, const char *built_for, error *err) {
    const table_metadata *table = base->metadata;
    const char *layout = text_format(self->scope, "%d %d %d", table->format_version,
                                     table->current_schema->id, table->default_spec->id);
    TRY_ALLOC(layout, err);
    if (admitted->changed || !text_equal(layout, built_for)) {
        arena_free(&self->added_scope);
        TRY(append_addition(&self->added_scope, base, admitted->entries.items,
                            admitted->entries.count, &self->added, err));
    }
    self->added_for = layout;
    return OK;
}

static status record(pending_commit *self, const new_files *files, const admission *admitted,
                     error *err) {
    arena *scope = &self->attempt_scope;
    commit_attempt *attempt = &self->attempt;
    for (size_t i = 0; i < files->count; i++)
        TRY_ALLOC(text_list_add(scope, &attempt->written, files->items[i].where.uri), err);
    for (size_t i = 0; i < admitted->registered.count; i++)
        TRY_ALLOC(text_list_add(scope, &attempt->registered, admitted->registered.items[i].uri),
                  err);
    /* While the old record still names them. What stays behind is left to gc. */
    (void)outputs_delete_except(&self->outputs, &self->store, files);
    SCRATCH(holder);
    journal_slot slot;
    TRY(journal_acquire(&holder, self->run.client->state_dir, &slot, err));
    TRY(journal_begin(&slot, attempt, err));
    if (self->run.attempt)
        TRY(journal_supersede(&self->run.slot, &slot, err));
    arena_free(&self->slot_scope);
    arena_adopt(&self->slot_scope, &holder);
    self->run.slot = slot;
    self->run.attempt = attempt;
    return OK;
}

static status check_against_sweeps(const pending_commit *self, const commit_base *base,
                                   const location_list *registered, error *err) {
    SCRATCH(scope);
    const table_staging *staging = &self->batches.staging;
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
    return sweep_check(&self->first_seen, now.metadata, &now.store, &exposed, err);
}

static bool all_refused(const intakes *all) {
    for (size_t i = 0; i < all->count; i++)
        if (!all->items[i].refused)
            return false;
    return true;
}

static status build_on(pending_commit *self, resolved_table *table, bool *ready, error *err) {
    arena *scope = &self->attempt_scope;
    commit_base base;
    admission admitted;
    const char *built_for = self->added_for;
    self->added_for = NULL;
    TRY(base_load(scope, self->run.client, table, &base, err));
    TRY(take_in_files(self, table, &base.keeps_index, err));
    self->store = table->store;
    TRY(admit_batches(scope, &base, &self->batches, &admitted, err));
    if (admitted.entries.count == 0 && !admitted.ledger.changed)
        return OK;
    TRY(update_addition(self, &base, &admitted, built_for, err));
    new_files files = admitted.uploads;
    append change = {&base, &self->added, &admitted.ledger, admitted.name_mapping, {0}};
    TRY(staging_record(scope, &self->batches.staging, base.metadata, &admitted.registered,
                       &change.properties, err));
    TRY(append_build(scope, &change, &files, &self->attempt, err));
    TRY(record(self, &files, &admitted, err));
    TRY(outputs_write(&self->outputs, &self->store, &files, &self->batches.options->progress, err));
    TRY(check_against_sweeps(self, &base, &admitted.registered, err));
    *ready = true;
    return OK;
}

static status prepare_attempt(pending_commit *self, bool *ready, error *err) {
    SCRATCH(scope);
    resolved_table table;
    wait_for_turn(self);
    status loaded = load(&scope, self, &table, err);
    if (loaded == ERR_NOT_FOUND && self->batches.options->create && !self->first_seen.uuid) {
        TRY(create_table_for(&self->run, &self->batches, err));
        if (all_refused(&self->batches))
            return OK;
        self->created = true;
        loaded = load(&scope, self, &table, err);
    }
    TRY(loaded);
    bool first = !self->first_seen.uuid;
    if (first)
        TRY(remember_first(self, table.metadata, err));
    /* Only now, since cleaning up after a failed load needs the last attempt's storage keys. */
    arena_free(&self->attempt_scope);
    arena_adopt(&self->attempt_scope, &scope);
    self->store = table.store;
    status built = build_on(self, &table, ready, err);
    if (first && (built == OK || built == ERR_CONFLICT))
        start_clock(self, table.metadata); /* reading and uploading a large batch do not count */
    return built;
}

static commit_event prepare(commit_run *run, error *err) {
    pending_commit *self = run->context;
    bool ready = false;
    status result = prepare_attempt(self, &ready, err);
    if (result == OK)
        return ready ? EVENT_READY : EVENT_NOTHING_TO_DO;
    bool hopeless = !self->first_seen.uuid && !self->created && !self->batches.options->patient;
    return hopeless ? EVENT_LASTING_FAULT : commit_fault(result);
}

static bool discard(commit_run *run) {
    pending_commit *self = run->context;
    if (!commit_is_over(&run->machine))
        return false;
    self->store.due = deadline_in(client_timeout_ms(run->client, run->catalog) +
                                  (int64_t)self->outputs.files.entries.count * STORAGE_MS_PER_FILE);
    return outputs_delete_except(&self->outputs, &self->store, &(new_files){0});
}

static void dispose_of_owned(pending_commit *self, error *err) {
    bool any = false;
    for (size_t i = 0; i < self->batches.count; i++)
        any |=
            self->batches.items[i].accepted && owned_by_us(&self->batches, &self->batches.items[i]);
    if (!any || !self->run.machine.catalog_refused)
        return;
    error reason;
    arena_free(&self->claim);
    if (owned_delete(self->run.client, &self->run.table, &self->batches, &reason) == OK)
        error_advise(err, "the files that were handed over have been deleted");
    else
        error_advise(err, "the files that were handed over are kept (%.300s)", reason.message);
}

static status run_commit(pending_commit *self, const table_ref *table, batch *batches, error *err) {
    commit_run *run = &self->run;
    intakes *all = &self->batches;
    if (table->snapshot_id != ABSENT)
        return FAIL(err, ERR_INVALID, "commits go to a branch, not to a snapshot id");
    if (all->count > COMMIT_MOST_BATCHES)
        return FAIL(err, ERR_LIMIT, "a commit takes at most %d batches", COMMIT_MOST_BATCHES);
    TRY(client_catalog(run->client, table->catalog, &run->catalog, err));
    TRY(staging_of(self->scope, run->client, table, &all->staging, err));
    TRY_ALLOC(all->items = NEW_ARRAY(self->scope, intake, all->count + 1), err);
    for (size_t i = 0; i < all->count; i++) {
        all->items[i].batch = &batches[i];
        /* Free-form ids are found in summaries, and so are old numbered ones. */
        run->all_snapshots |= batches[i].id.text != NULL;
    }
    start_clock(self, NULL);
    status result = commit_run_to_end(run, err);
    if (run->machine.state == COMMIT_UNKNOWN)
        error_advise(err, "its files are kept, and 'icefence recover' will settle it");
    if (run->machine.state == COMMIT_FAILED)
        dispose_of_owned(self, err);
    if (run->machine.state == COMMIT_FAILED && self->created)
        error_advise(err, "the table was created, without these rows");
    return result;
}

static void name_table(const pending_commit *self, error *err) {
    size_t size = self->name ? strlen(self->name) : 0;
    bool named = size && text_starts_with(err->message, self->name) && err->message[size] == ':';
    if (size && !named)
        error_prefix(err, "%s", self->name);
}

static void report(const pending_commit *self, batch *batches, status result, const error *cause) {
    for (size_t i = 0; i < self->batches.count; i++) {
        batch *each = &batches[i];
        bool refused = self->batches.items && self->batches.items[i].refused;
        if (refused || result != OK) {
            each->outcome = BATCH_FAILED;
            each->snapshot_id = ABSENT;
            each->file_count = each->row_count = 0;
            each->failure = refused ? each->failure : *cause;
            name_table(self, &each->failure);
        } else if (each->outcome == BATCH_COMMITTED) {
            each->snapshot_id = self->attempt.snapshot_id;
        }
    }
}

status commit_batches(client *from, const table_ref *table, const commit_options *options,
                      batch *batches, size_t count, error *err) {
    SCRATCH(scope);
    pending_commit self = {
        .scope = &scope,
        .run = {.client = from, .table = *table, .prepare = prepare, .discard = discard},
        .batches = {.scope = &scope, .options = options, .count = count},
        .name = table_ref_text(&scope, table),
        .outputs.scope = &scope,
        .storage_allowance_ms = STORAGE_TIMEOUT_MS};
    self.run.context = &self;
    status result = run_commit(&self, table, batches, err);
    if (result != OK)
        name_table(&self, err);
    report(&self, batches, result, err);
    arena_free(&self.run.turn);
    arena_free(&self.slot_scope);
    arena_free(&self.claim);
    arena_free(&self.added_scope);
    arena_free(&self.attempt_scope);
    return result;
}

status commit_batch(client *from, const table_ref *table, const commit_options *options, batch *one,
                    error *err) {
    TRY(commit_batches(from, table, options, one, 1, err));
    if (one->outcome != BATCH_FAILED)
        return OK;
    *err = one->failure;
    return err->code;
}
