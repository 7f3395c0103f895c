/* Append jobs: decides what the next step is. ledger.c makes it happen exactly once. */
#include "clickhouse/types.h"
#include "follow/drift.h"
#include "follow/ledger.h"
#include "plan/changes.h"
#include "table/mark.h"

#include <inttypes.h>

#define REBUILD_ADVICE "run 'icefence follow --rebuild %s' to empty the target and load it anew"

enum {
    DEFAULT_STEP_FILES = 256,
    PLANNING_TIMEOUT_MS = 10 * 60 * 1000,
    /* How long an idle job goes without looking for another follower's unfinished step. */
    SETTLED_MS = 30 * 1000
};

static const int64_t default_step_bytes = INT64_C(1) << 30;

typedef struct {
    arena *scope;
    follow_job *job;
    ledger book;
    target_table target;
    pairs columns; /* the target's */
    resolved_table table;
    changes_request request;
    bool caught_up;
} round_state;

static uint64_t state_of(const resolved_table *table) {
    return fingerprint_of(table->metadata->uuid) + 31 * (uint64_t)table->schema->id +
           (table->snapshot ? (uint64_t)table->snapshot->id * 0x9e3779b97f4a7c15U : 0);
}

static status resolve(round_state *at, error *err) {
    const follow_job *job = at->job;
    const cursor *position = &at->book.position;
    at->request =
        (changes_request){.after = position->loading ? 0 : position->snapshot_id,
                          .until = position->loading ? position->snapshot_id : 0,
                          .skip_deletes = pairs_bool(job->settings, "skip-deletes", false),
                          .most_files = pairs_int(job->settings, "step-files", DEFAULT_STEP_FILES),
                          .most_bytes = pairs_int(job->settings, "step-size", default_step_bytes),
                          .in_parts = true,
                          .files_done = position->loading ? position->files_done : 0};
    TRY(changes_resolve(at->scope, job->client, slice_of(pairs_get(job->settings, "table")),
                        &(resolve_options){.all_snapshots = position->loading}, &at->request,
                        &at->table, err));
    at->table.store.due = deadline_in(PLANNING_TIMEOUT_MS);
    TRY_IN(clickhouse_check_types(&at->table.schema->columns, err), err, "%s", at->table.name);
    return OK;
}

static status create_target(round_state *at, error *err) {
    buf sql = buf_make(at->scope, 16 * MIB);
    sql_append(&sql, "CREATE TABLE IF NOT EXISTS $t (", &at->job->target);
    clickhouse_columns(&sql, &at->table.schema->columns);
    buf_text(&sql, ", " STEP_COLUMN_DEFINITION ") ENGINE = MergeTree ORDER BY tuple() "
                   "SETTINGS fsync_after_insert = 1, fsync_part_directory = 1");
    TRY(buf_check(&sql, "the target's definition", err));
    TRY(job_ensure_database(at->job, at->job->target.database, "", err));
    return job_change(at->job, sql.data, err);
}

static status check_engine(const round_state *at, error *err) {
    const char *engine = at->target.engine;
    if (!text_ends_with(engine, "MergeTree") || text_starts_with(engine, "Replicated") ||
        text_starts_with(engine, "Shared"))
        return FAIL(
            err, ERR_UNSUPPORTED,
            "the target's engine is %s; append jobs need a MergeTree that is not replicated",
            engine);
    return OK;
}

static status list_columns(round_state *at, error *err) {
    const follow_job *job = at->job;
    clickhouse_result rows;
    TRY(clickhouse_select(
        at->scope, &job->server,
        sql_format(at->scope,
                   "SELECT name, type FROM system.columns WHERE database = $q AND table = $q",
                   job->target.database, job->target.name),
        2, &rows, err));
    for (size_t i = 0; i < rows.row_count; i++)
        TRY_ALLOC(pairs_add(at->scope, &at->columns, clickhouse_cell(&rows, i, 0),
                            clickhouse_cell(&rows, i, 1)),
                  err);
    return OK;
}

/* The present position, as the start of a step from this table into this target. */
static ledger_step next_step(const round_state *at) {
    ledger_step step = {.after = at->book.position, .row_count = ABSENT};
    step.after.table_uuid = at->table.metadata->uuid;
    step.after.ref = at->table.ref_name;
    step.after.target_uuid = at->target.uuid;
    step.after.columns.kind = TYPE_STRUCT;
    step.after.alter = NULL;
    return step;
}

static void note_copied(follow_job *job, const cursor *position) {
    job->copied_snapshot_id = position->loading ? 0 : position->snapshot_id;
    job->knows_copied = true;
}

static status commit(round_state *at, const ledger_step *step, error *err) {
    int64_t rows = 0;
    follow_job *job = at->job;
    TRY(ledger_advance(&at->book, step, &rows, err));
    note_copied(job, &step->after);
    job->metrics.changes++;
    job->metrics.rows += rows;
    if (step->clears || step->after.alter)
        job_report(job, "%s", step->clears ? "starting over" : step->after.alter);
    else
        job_report(job, "copied %" PRId64 " rows %s snapshot %" PRId64 " of %s", rows,
                   step->after.loading ? "of" : "up to", step->after.snapshot_id, at->table.name);
    return OK;
}

static status commit_offer(round_state *at, error *err) {
    TRY(ledger_commit_offer(&at->book, err));
    at->job->metrics.changes++;
    job_report(at->job, "committed step %" PRId64 ", which was staged earlier",
               at->book.offer.step);
    return OK;
}

static status start_over(round_state *at, error *err) {
    const cursor *old = &at->book.position;
    ledger_step step = next_step(at);
    step.clears = true;
    step.after.snapshot_id = step.after.sequence_number = step.after.files_done = 0;
    step.after.last_column_id = 0;
    step.after.loading = false;
    if (!text_equal(old->target_uuid, at->target.uuid))
        step.after.columns.field_count = 0;
    /* The field ids of another table mean nothing here, so its columns are matched by name. */
    for (size_t i = 0; i < step.after.columns.field_count; i++) {
        schema_field *field = &step.after.columns.fields[i];
        const schema_field *namesake = type_child_by_name(&at->table.schema->columns, field->name);
        if (!text_equal(old->table_uuid, at->table.metadata->uuid))
            field->id = namesake ? namesake->id : INT32_MAX;
    }
    TRY(commit(at, &step, err));
    at->job->rebuilt = true;
    return OK;
}

static status refuse(const round_state *at, const char *cause, error *err) {
    return FAIL(err, ERR_CONFLICT, "%s; " REBUILD_ADVICE, cause, at->job->name);
}

static status plan_alter(round_state *at, ledger_step *step, error *err) {
    const cursor *position = &at->book.position;
    drift state = {&position->columns, &at->table.schema->columns, &at->columns,
                   position->snapshot_id == 0, position->last_column_id};
    status result = drift_next(at->scope, &state, &step->after.alter, &step->after.columns, err);
    if (result == OK && !step->after.alter && !pairs_get(&at->columns, STEP_COLUMN))
        step->after.alter = "ADD COLUMN " STEP_COLUMN_DEFINITION;
    if (result == OK && step->after.alter && !state.is_empty &&
        text_equal(pairs_get(at->job->settings, "schema-changes"), "report"))
        return FAIL(err, ERR_CONFLICT,
                    "%s: its schema changed, and the target needs %s; set schema-changes = apply",
                    at->table.name, step->after.alter);
    if (result == ERR_CONFLICT) {
        error_prefix(err, "%s", at->table.name);
        error_advise(err, "correct the target, or " REBUILD_ADVICE, at->job->name);
    }
    return result;
}

static status list_inserted(const round_state *at, const char **list, error *err) {
    static const char *const optional[] = {"_iceberg_snapshot_id", "_iceberg_sequence_number"};
    const data_type *columns = &at->table.schema->columns;
    buf out = buf_make(at->scope, 16 * MIB);
    for (size_t i = 0; i < columns->field_count; i++)
        sql_append(&out, "$s$n", i ? ", " : "", columns->fields[i].name);
    for (size_t i = 0; i < COUNT_OF(optional); i++)
        if (pairs_get(&at->columns, optional[i]))
            sql_append(&out, ", $n", optional[i]);
    return buf_finish(&out, "the column list", list, err);
}

static status copy_rows(round_state *at, ledger_step *step, error *err) {
    follow_job *job = at->job;
    changes_step plan;
    status result = changes_plan(at->scope, job->client, &at->table, &at->request, &plan, err);
    if (result == ERR_CONFLICT)
        error_advise(err, REBUILD_ADVICE, job->name);
    TRY(result);
    if (plan.snapshot_id != step->after.snapshot_id || step->after.loading) {
        job->metrics.snapshots_behind = plan.snapshots_left + 1;
        step->after.snapshot_id = plan.snapshot_id;
        step->after.sequence_number = plan.sequence_number;
        step->after.loading = plan.load_pending;
        step->after.files_done = plan.files_done;
        if (plan.file_count)
            step->after.last_column_id = at->table.metadata->last_column_id;
        step->select = plan.file_count ? plan.sql : NULL;
        step->row_count = at->target.keeps_rows ? plan.row_count : ABSENT;
        TRY_IN(job_check_select(job, plan.sql, err), err, "%s", at->table.name);
        TRY(list_inserted(at, &step->columns, err));
        TRY(commit(at, step, err));
    }
    job->metrics.snapshots_behind = plan.snapshots_left + plan.load_pending;
    at->caught_up = !plan.more;
    return OK;
}

/* A rebuild can do without a step's rows, but not without its ALTER, which the cursor counts as
 * done: the target would keep a column, perhaps its key, that nothing fills any more. */
static status publish(const round_state *at, bool rebuilding, error *err) {
    const char *alter = at->book.position.alter;
    status result = ledger_publish(&at->book, &at->target, err);
    if (result == ERR_INVALID)
        error_advise(err, "if ClickHouse keeps refusing, %s" REBUILD_ADVICE,
                     alter ? "create the target again and " : "", at->job->name);
    return rebuilding && !alter ? OK : result;
}

/* The cursor is read before the catalog is asked, so a head behind it is never an honest one. */
static status take_step(round_state *at, error *err) {
    follow_job *job = at->job;
    const cursor *position = &at->book.position;
    bool rebuilding = job_is_rebuilding(job);
    bool fresh = at->book.current.step == 0;
    TRY(target_describe(at->scope, job, &at->target, err));
    if (at->target.uuid)
        TRY(check_engine(at, err));
    if (!fresh && text_equal(position->target_uuid, at->target.uuid)) {
        TRY(publish(at, rebuilding, err));
    } else if (!rebuilding && (!fresh || at->target.has_rows)) {
        return refuse(at,
                      fresh ? "the target has rows that this job did not copy"
                            : "the target was dropped or replaced",
                      err);
    }
    TRY(resolve(at, err));
    if (!at->target.uuid)
        return create_target(at, err);
    if (at->book.offer.step)
        return commit_offer(at, err);
    if (rebuilding)
        return start_over(at, err);
    if (!fresh && !(text_equal(position->table_uuid, at->table.metadata->uuid) &&
                    text_equal(position->ref, at->table.ref_name)))
        return refuse(at, "the target follows another table or ref, or the table was re-created",
                      err);
    TRY(list_columns(at, err));
    ledger_step step = next_step(at);
    TRY(plan_alter(at, &step, err));
    return step.after.alter ? commit(at, &step, err) : copy_rows(at, &step, err);
}

static status run_round(follow_job *job, bool *caught_up, error *err) {
    SCRATCH(scope);
    round_state at = {.scope = &scope, .job = job};
    TRY(ledger_open(&scope, job, &at.book, err));
    note_copied(job, &at.book.position);
    status result = take_step(&at, err);
    if (result == OK && at.caught_up) {
        *caught_up = true;
        job->settled_state = state_of(&at.table);
        job->settled_until = deadline_in(SETTLED_MS);
    }
    /* Whatever fails after the cursor has moved on concerns a step that is no longer the next. */
    ledger now;
    if (result != OK && ledger_open(&scope, job, &now, &(error){0}) == OK &&
        now.current.step != at.book.current.step)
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

static status catch_up(follow_job *job, error *err) {
    bool caught_up = false;
    TRY(is_settled(job, &caught_up, err));
    while (!caught_up && !job->options->stopping) {
        job->settled_until = (deadline){0};
        TRY(run_round(job, &caught_up, err));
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

static status append_poll(follow_job *job, error *err) {
    status result = catch_up(job, err);
    if (result != OK && !job->options->stopping)
        measure_lag(job);
    return result;
}

static status configure_append(arena *owner, follow_job *job, error *err) {
    TRY(job_read_table(owner, job, err));
    return job_read_target(owner, job, err);
}

const job_type append_job_type = {
    .name = "append",
    .keys = (const char *const[]){"work-database", "step-files", "step-size", "skip-deletes",
                                  "schema-changes", NULL},
    .can_rebuild = true,
    .configure = configure_append,
    .poll = append_poll,
};
