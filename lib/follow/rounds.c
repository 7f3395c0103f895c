/* An idle job asks only the catalog, and compares its answer with the state that it caught up with.
 */
#include "follow/rounds.h"

#include "clickhouse/faults.h"
#include "table/mark.h"

#include <inttypes.h>

/* How long an idle job goes without looking for another follower's unfinished step. */
enum {
    SETTLED_MS = 30 * 1000
};

typedef status (*step_taker)(job_round *at, error *err);

static uint64_t state_of(const resolved_table *table) {
    return fingerprint_of(table->metadata->uuid) + 31 * (uint64_t)table->schema->id +
           (table->snapshot ? (uint64_t)table->snapshot->id * 0x9e3779b97f4a7c15U : 0);
}

static void note_copied(follow_job *job, const cursor *position) {
    job->copied_snapshot_id = position->loading ? 0 : position->snapshot_id;
    job->knows_copied = true;
}

bool round_owns_target(const job_round *at) {
    return at->target.uuid && text_equal(at->book.position.target_uuid, at->target.uuid);
}

ledger_step round_next_step(const job_round *at) {
    ledger_step step = {.after = at->book.position, .row_count = ABSENT};
    step.after.table_uuid = at->table.metadata->uuid;
    step.after.ref = at->table.ref_name;
    step.after.target_uuid = at->target.uuid ? at->target.uuid : "";
    step.after.columns.kind = TYPE_STRUCT;
    step.after.alter = step.after.replaced_uuid = NULL;
    step.after.must_reload = false;
    return step;
}

status round_commit(job_round *at, ledger_step *step, int64_t *rows, error *err) {
    TRY(ledger_advance(at->scope, &at->book, step, rows, err));
    note_copied(at->job, &step->after);
    at->job->metrics.changes++;
    return OK;
}

status round_commit_offer(job_round *at, error *err) {
    TRY(ledger_commit_offer(&at->book, err));
    at->job->metrics.changes++;
    job_report(at->job, "committed step %" PRId64 ", which was staged earlier",
               at->book.offer.step);
    return OK;
}

status round_start_over(job_round *at, ledger_step *step, error *err) {
    int64_t rows = 0;
    step->after.must_reload = true;
    TRY(round_commit(at, step, &rows, err));
    job_report(at->job, "starting over");
    job_has_started_over(at->job);
    return OK;
}

static status check_engine(const job_round *at, error *err) {
    const char *engine = at->target.engine;
    if (!text_ends_with(engine, "MergeTree") || text_starts_with(engine, "Replicated") ||
        text_starts_with(engine, "Shared"))
        return FAIL(err, ERR_UNSUPPORTED,
                    "the target's engine is %s; %s jobs need a MergeTree that is not replicated",
                    engine, at->job->type->name);
    return OK;
}

static status begin_round(job_round *at, step_taker take_step, error *err) {
    TRY(target_describe(at->scope, at->job, &at->target, err));
    if (at->target.uuid)
        TRY(check_engine(at, err));
    TRY(ledger_resume_swap(at->scope, &at->book, &at->target, err));
    return take_step(at, err);
}

static status run_round(follow_job *job, step_taker take_step, bool *caught_up, error *err) {
    SCRATCH(scope);
    job_round at = {.scope = &scope, .job = job, .settled_ms = SETTLED_MS};
    TRY(ledger_open(&scope, job, &at.book, err));
    note_copied(job, &at.book.position);
    status result = begin_round(&at, take_step, err);
    if (result == OK && at.caught_up) {
        *caught_up = true;
        job->settled_state = state_of(&at.table);
        job->settled_until = deadline_in(at.settled_ms);
    }
    /* Whatever fails after the cursor has moved on concerns a step that is no longer the next. The
     * same goes for a swap that another follower has taken over. */
    ledger now;
    if (result != OK && ledger_open(&scope, job, &now, &(error){0}) == OK &&
        (now.current.step != at.book.current.step || (at.book.copy && !now.copy)))
        return OK;
    return result;
}

static status is_settled(follow_job *job, bool *settled, error *err) {
    SCRATCH(scope);
    resolved_table table;
    if (deadline_left_ms(job->settled_until) == 0)
        return OK;
    TRY(resolve_table(&scope, job->client, &job->source, &(resolve_options){0}, &table, err));
    *settled = state_of(&table) == job->settled_state;
    return OK;
}

static status catch_up(follow_job *job, step_taker take_step, error *err) {
    bool caught_up = false;
    TRY(is_settled(job, &caught_up, err));
    while (!caught_up && !job->options->stopping) {
        job->settled_until = (deadline){0};
        TRY(run_round(job, take_step, &caught_up, err));
        if (job->options->dry_run) /* later steps depend on this one having run */
            break;
    }
    return OK;
}

/* A job that has stopped plans no step, so its lag comes from the table's history. If the target's
 * snapshot is not among the head's ancestors, all of them count. */
static void measure_lag(follow_job *job) {
    SCRATCH(scope);
    resolved_table table;
    if (!job->knows_copied ||
        resolve_table(&scope, job->client, &job->source, &(resolve_options){.all_snapshots = true},
                      &table, &(error){0}) != OK)
        return;
    size_t behind = 0;
    for (const snapshot *at = table.snapshot;
         at && at->id != job->copied_snapshot_id && behind < table.metadata->snapshot_count;
         at = metadata_snapshot(table.metadata, at->parent_id))
        behind++;
    job->metrics.snapshots_behind = (int64_t)behind;
}

status rounds_poll(follow_job *job, step_taker take_step, error *err) {
    status result = catch_up(job, take_step, err);
    job->metrics.refused_for = result == OK ? NULL : fault_named_in(err->message);
    if (result != OK && !job->options->stopping)
        measure_lag(job);
    return result;
}
