/* Enforces W4 (Unknown is a state) for commits without a snapshot. They race with writers that may
 * commit many times a second, so a retry is kept short: it waits, loads only the refs, and builds
 * on that same load at once. */
#include "commit/metadata_commit.h"

#include "base/assert.h"
#include "base/os.h"
#include "base/random.h"

typedef struct {
    arena *scope;
    metadata_commit *commit;
    arena table_scope;
    resolved_table loaded;
    const resolved_table *table; /* the latest state; NULL while there is no table */
    bool fresh;                  /* no request has been built on it */
    arena request_scope;
    commit_request request;
    bool unproven; /* the last look could not have seen the change */
} pending_change;

static bool is_creation(const pending_change *self) {
    return !self->commit->table;
}

static bool was_replaced(const pending_change *self) {
    return !is_creation(self) &&
           !text_equal(self->table->metadata->uuid, self->commit->table->metadata->uuid);
}

static bool needs_history(const pending_change *self) {
    const metadata_commit *commit = self->commit;
    return commit->operation->needs_history &&
           commit->operation->needs_history(commit->context, self->table->metadata);
}

static status load(pending_change *self, bool all_snapshots, error *err) {
    SCRATCH(scope);
    resolved_table table;
    resolve_options options = {.all_snapshots = all_snapshots};
    TRY(commit_load(&scope, &self->commit->run, options, &table, err));
    arena_free(&self->table_scope);
    arena_adopt(&self->table_scope, &scope);
    self->loaded = table;
    self->table = &self->loaded;
    self->fresh = true;
    return OK;
}

static status build(pending_change *self, error *err) {
    metadata_commit *commit = self->commit;
    commit_run *run = &commit->run;
    if (commit->operation->once && run->unanswered)
        return FAIL(err, ERR_FENCED, "a request got no answer, and the table has changed since");
    if (!self->fresh && !is_creation(self)) {
        TRY(load(self, commit->operation->needs_history != NULL, err));
        if (was_replaced(self))
            return FAIL(err, ERR_FENCED, "another table has taken its name");
    }
    self->fresh = false;
    if (self->table && needs_history(self))
        arena_adopt(self->scope, &self->table_scope);
    arena_free(&self->request_scope);
    self->request = request_make(&self->request_scope);
    if (!is_creation(self))
        request_require_table(&self->request, self->table->metadata);
    TRY(commit->operation->build(commit->context, self->table, &self->request, err));
    run->began_ms = os->wall_ms();
    TRY_ALLOC(run->idempotency_key = text_copy(&self->request_scope, uuid_v7().text), err);
    return request_finish(&self->request, &run->table.id, &run->request, err);
}

static commit_event prepare(commit_run *run, error *err) {
    pending_change *self = run->context;
    status result = build(self, err);
    if (result != OK)
        return commit_fault(result);
    return json_count(self->request.updates) > 0 ? EVENT_READY : EVENT_NOTHING_TO_DO;
}

static status parse_reply(arena *scope, const commit_run *run, slice body,
                          const table_metadata **out, error *err) {
    table_reply *reply = NEW(scope, table_reply);
    buf copy = buf_make(scope, body.size); /* the parsed reply borrows from it */
    buf_slice(&copy, body);
    TRY_ALLOC(reply && copy.failure == OK, err);
    *out = &reply->metadata;
    return table_reply_parse(scope, run->catalog, buf_contents(&copy), commit_request_due(run),
                             reply, err);
}

static commit_event read_reply(commit_run *run, slice body, error *err) {
    pending_change *self = run->context;
    metadata_commit *commit = self->commit;
    SCRATCH(scope);
    const table_metadata *table = NULL;
    if (parse_reply(&scope, run, body, &table, err) != OK)
        return EVENT_NO_ANSWER;
    if ((!is_creation(self) && !text_equal(table->uuid, commit->table->metadata->uuid)) ||
        !commit->operation->is_applied(commit->context, table)) {
        error_set(err, ERR_UNSUPPORTED, "the catalog accepted the commit but did not apply it");
        return EVENT_REFUSED;
    }
    arena_adopt(self->scope, &scope);
    commit->after = table;
    return EVENT_ACCEPTED;
}

/* What follows for a request whose change the table does not show. */
static commit_event judge_unapplied(const pending_change *self) {
    const metadata_commit *commit = self->commit;
    const commit_machine *machine = &commit->run.machine;
    if (machine->state == COMMIT_RECHECKING) {
        bool rephrased = machine->refusal == EVENT_REJECTED && commit->operation->rephrase &&
                         commit->operation->rephrase(commit->context);
        return rephrased ? EVENT_SAW_LOST : EVENT_SAW_OPEN;
    }
    bool outdated = self->table && request_is_outdated(&self->request, self->table->metadata);
    return outdated || machine->resend_refused ? EVENT_SAW_LOST : EVENT_SAW_OPEN;
}

static status look(commit_run *run, bool all_snapshots, commit_event *seen, error *err) {
    pending_change *self = run->context;
    metadata_commit *commit = self->commit;
    bool reads_snapshots = commit->operation->needs_history != NULL;
    bool will_rebuild =
        run->machine.state == COMMIT_RECHECKING && run->machine.refusal == EVENT_CONFLICT;
    all_snapshots |= reads_snapshots && !will_rebuild;
    status loaded = load(self, all_snapshots, err);
    if (loaded == ERR_NOT_FOUND && is_creation(self)) {
        *seen = judge_unapplied(self);
        return OK;
    }
    TRY(loaded);
    self->unproven = reads_snapshots && !all_snapshots;
    if (was_replaced(self) || (self->unproven && needs_history(self))) {
        *seen = EVENT_SAW_GAP;
    } else if (!self->unproven &&
               commit->operation->is_applied(commit->context, self->table->metadata)) {
        *seen = EVENT_SAW_LANDED;
        commit->after = self->table->metadata;
        arena_adopt(self->scope, &self->table_scope);
    } else {
        *seen = judge_unapplied(self);
    }
    return OK;
}

static const commit_steps steps = {.prepare = prepare, .read_reply = read_reply, .look = look};

/* Short looks are enough to go on with, but not to say that the table is unchanged. */
static status check_failure(commit_run *run, error *err) {
    error failure = *err;
    bool names_table = run->error_names_table;
    run->machine.state = COMMIT_RECHECKING;
    run->machine.refusal = EVENT_REFUSED;
    status result = commit_run_to_end(run, err);
    if (run->machine.state != COMMIT_FAILED)
        return result;
    *err = failure;
    run->error_names_table = names_table;
    return err->code;
}

status metadata_commit_run(arena *scope, metadata_commit *commit, error *err) {
    pending_change self = {.scope = scope, .commit = commit, .table = commit->table, .fresh = true};
    commit_run *run = &commit->run;
    run->name = commit->operation->name;
    run->steps = &steps;
    run->context = &self;
    run->machine.policy.rebuilds_from_look = true;
    status result = commit_run_to_end(run, err);
    if (run->machine.state == COMMIT_FAILED && self.unproven)
        result = check_failure(run, err);
    /* A ref can move back, and then a request that is still on its way can land. */
    if (run->machine.state == COMMIT_FAILED && run->unanswered)
        run->machine.state = COMMIT_UNKNOWN;
    ASSERT((run->machine.state == COMMIT_LANDED) == (commit->after != NULL));
    run->context = NULL;
    arena_free(&self.table_scope);
    arena_free(&self.request_scope);
    return result;
}
