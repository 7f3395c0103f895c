/* Append jobs: decides what the next step is. ledger.c makes it happen exactly once. */
#include "clickhouse/types.h"
#include "follow/clone.h"
#include "follow/drift.h"
#include "follow/merge_pause.h"
#include "follow/rounds.h"
#include "plan/changes.h"

#include <inttypes.h>

enum {
    DEFAULT_STEP_FILES = 256
};

static const int64_t default_step_bytes = INT64_C(1) << 30;

static status resolve(job_round *at, changes_request *request, error *err) {
    const follow_job *job = at->job;
    const cursor *position = at->book.position.must_reload ? &(cursor){0} : &at->book.position;
    *request =
        (changes_request){.after = position->loading ? 0 : position->snapshot_id,
                          .until = position->loading ? position->snapshot_id : 0,
                          .skip_deletes = pairs_bool(job->settings, "skip-deletes", false),
                          .most_files = pairs_int(job->settings, "step-files", DEFAULT_STEP_FILES),
                          .most_bytes = pairs_int(job->settings, "step-size", default_step_bytes),
                          .in_parts = true,
                          .files_done = position->loading ? position->files_done : 0};
    TRY(changes_resolve(at->scope, job->client, slice_of(pairs_get(job->settings, "table")),
                        &(resolve_options){.all_snapshots = position->loading}, request, &at->table,
                        err));
    at->table.store.due = deadline_in(PLANNING_TIMEOUT_MS);
    TRY_IN(clickhouse_check_types(&at->table.schema->columns, err), err, "%s", at->table.name);
    return OK;
}

static status create_target(job_round *at, error *err) {
    buf sql = buf_make(at->scope, 16 * MIB);
    sql_append(&sql, "CREATE TABLE IF NOT EXISTS $t (", &at->job->target);
    clickhouse_columns(&sql, &at->table.schema->columns);
    buf_text(&sql, ", " STEP_COLUMN_DEFINITION ") ENGINE = MergeTree ORDER BY tuple() "
                   "SETTINGS fsync_after_insert = 1, fsync_part_directory = 1");
    TRY(buf_check(&sql, "the target's definition", err));
    TRY(job_ensure_database(at->job, at->job->target.database, "", err));
    return job_change(at->job, sql.data, err);
}

static status commit(job_round *at, ledger_step *step, error *err) {
    int64_t rows = 0;
    follow_job *job = at->job;
    TRY(round_commit(at, step, &rows, err));
    job->metrics.rows += rows;
    if (step->after.alter)
        job_report(job, "%s", step->after.alter);
    else
        job_report(job, "copied %" PRId64 " rows %s snapshot %" PRId64 " of %s", rows,
                   step->after.loading ? "of" : "up to", step->after.snapshot_id, at->table.name);
    return OK;
}

static status start_over(job_round *at, error *err) {
    const cursor *old = &at->book.position;
    ledger_step step = round_next_step(at);
    step.after.mirror = (mirror_cursor){0};
    if (!text_equal(old->target_uuid, at->target.uuid))
        step.after.columns.field_count = 0;
    /* The field ids of another table mean nothing here, so its columns are matched by name. */
    for (size_t i = 0; i < step.after.columns.field_count; i++) {
        schema_field *field = &step.after.columns.fields[i];
        const schema_field *namesake = type_child_by_name(&at->table.schema->columns, field->name);
        if (!text_equal(old->table_uuid, at->table.metadata->uuid))
            field->id = namesake ? namesake->id : INT32_MAX;
    }
    return round_start_over(at, &step, err);
}

static status refuse(const job_round *at, const char *cause, error *err) {
    return FAIL(err, ERR_CONFLICT, "%s; " REBUILD_ADVICE, cause, at->job->name);
}

/* Moves `after` on by the next ALTER that a table with these columns needs, if there is one. */
static status plan_alter(const job_round *at, const pairs *columns, cursor *after, error *err) {
    data_type known = after->columns;
    drift state = {&known, &at->table.schema->columns, columns, after->snapshot_id == 0,
                   after->last_column_id};
    status result = drift_next(at->scope, &state, &after->alter, &after->columns, err);
    if (result == OK && !after->alter && !pairs_get(columns, STEP_COLUMN))
        after->alter = "ADD COLUMN " STEP_COLUMN_DEFINITION;
    if (result == OK && after->alter && !state.is_empty &&
        text_equal(pairs_get(at->job->settings, "schema-changes"), "report"))
        return FAIL(err, ERR_CONFLICT,
                    "%s: its schema changed, and the target needs %s; set schema-changes = apply",
                    at->table.name, after->alter);
    if (result == ERR_CONFLICT) {
        error_prefix(err, "%s", at->table.name);
        error_advise(err, "correct the target, or " REBUILD_ADVICE, at->job->name);
    }
    return result;
}

static status list_inserted(const job_round *at, const pairs *present, const char **list,
                            error *err) {
    static const char *const optional[] = {"_iceberg_snapshot_id", "_iceberg_sequence_number"};
    buf out = buf_make(at->scope, 16 * MIB);
    clickhouse_names(&out, &at->table.schema->columns);
    for (size_t i = 0; i < COUNT_OF(optional); i++)
        if (pairs_get(present, optional[i]))
            sql_append(&out, ", $n", optional[i]);
    return buf_finish(&out, "the column list", list, err);
}

static status copy_rows(job_round *at, const changes_request *request, ledger_step *step,
                        error *err) {
    follow_job *job = at->job;
    changes_step plan;
    status result = changes_plan(at->scope, job->client, &at->table, request, &plan, err);
    char *sql_advice = result == ERR_CONFLICT ? strstr(err->message, "; " HOW_TO_REBUILD) : NULL;
    if (sql_advice) /* it names options that a job does not have */
        *sql_advice = '\0';
    if (result == ERR_CONFLICT)
        error_advise(err, REBUILD_ADVICE ", or use a mirror job", job->name);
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
        TRY(commit(at, step, err));
    }
    job->metrics.snapshots_behind = plan.snapshots_left + plan.load_pending;
    at->caught_up = !plan.more;
    return OK;
}

typedef struct {
    job_round *at;
    changes_request request;
    int64_t rows;
} reload_state;

/* No guard is needed, since nobody else can reach the table. */
static status alter_work_table(const job_round *at, const sql_table *table, const char *clause,
                               error *err) {
    status result =
        job_change(at->job, sql_format(at->scope, "ALTER TABLE $t $s", table, clause), err);
    if (result == ERR_INVALID)
        error_advise(err, "create the target again and " REBUILD_ADVICE, at->job->name);
    return result;
}

/* Gives the empty copy the table's columns. */
static status alter_copy(const job_round *at, const sql_table *copy, cursor *after, pairs *columns,
                         error *err) {
    const follow_job *job = at->job;
    for (bool is_dry = job->options->dry_run;;) {
        TRY(table_columns(at->scope, job, is_dry ? &job->target : copy, columns, err));
        TRY(plan_alter(at, columns, after, err));
        if (!after->alter)
            return OK;
        status result = alter_work_table(at, copy, after->alter, err);
        after->alter = NULL;
        if (result != OK || is_dry)
            return result;
    }
}

static status build_anew(void *context, const sql_table *copy, attempt_id ours, cursor *after,
                         error *err) {
    reload_state *state = context;
    job_round *at = state->at;
    const follow_job *job = at->job;
    pairs columns;
    ledger_step part = {0};
    TRY(job_change(job, sql_format(at->scope, "CREATE TABLE $t AS $t", copy, &job->target), err));
    merge_clauses merges;
    TRY(merge_clauses_of(at->scope, job, &merges, err));
    if (merges.is_paused)
        TRY(alter_work_table(at, copy, merges.resume, err));
    after->snapshot_id = after->last_column_id = 0;
    TRY(alter_copy(at, copy, after, &columns, err));
    TRY(list_inserted(at, &columns, &part.columns, err));
    int64_t expected = at->target.keeps_rows ? 0 : ABSENT;
    changes_step plan;
    do {
        SCRATCH(work);
        if (job->options->stopping)
            return FAIL(err, ERR_TIMEOUT, "stopped in a reload, which the next run begins again");
        at->table.store.due = deadline_in(PLANNING_TIMEOUT_MS);
        TRY(changes_plan(&work, job->client, &at->table, &state->request, &plan, err));
        part.select = plan.sql;
        if (plan.file_count)
            TRY(ledger_fill(job, &part, copy, ours.step, err));
        if (expected == ABSENT || plan.row_count == ABSENT ||
            __builtin_add_overflow(expected, plan.row_count, &expected))
            expected = ABSENT;
        state->request.until = plan.snapshot_id;
        state->request.files_done = plan.files_done;
    } while (plan.load_pending);
    after->snapshot_id = plan.snapshot_id;
    after->sequence_number = plan.sequence_number;
    after->loading = false;
    after->last_column_id = at->table.metadata->last_column_id;
    return ledger_count(job, copy, expected, &state->rows, err);
}

/* Loads the whole table beside the target, in one step, so that readers never see a part of it. */
static status reload(job_round *at, const changes_request *request, error *err) {
    reload_state state = {at, *request, 0};
    ledger_step step = round_next_step(at);
    int64_t unused = 0;
    step.build = build_anew;
    step.context = &state;
    TRY(round_commit(at, &step, &unused, err));
    at->job->metrics.rows += state.rows;
    job_report(at->job,
               "copied %" PRId64 " rows of snapshot %" PRId64 " of %s, and swapped them in",
               state.rows, step.after.snapshot_id, at->table.name);
    return OK;
}

static status try_pause(const job_round *at, const sql_table *trial, const merge_clauses *merges,
                        error *err) {
    const char *const clauses[] = {merges->pause, merges->resume};
    for (size_t i = 0; i < COUNT_OF(clauses); i++) {
        status result =
            job_change(at->job, sql_format(at->scope, "ALTER TABLE $t $s", trial, clauses[i]), err);
        if (result != OK) {
            error_advise(err,
                         "a rename must set the target's " MERGE_LIMIT
                         "; allow that, or " REBUILD_ADVICE,
                         at->job->name);
            return result;
        }
    }
    return OK;
}

/* Tries a rename on an empty table first, since a committed step cannot be taken back. Before the
 * pause it tries the whole change of schema, so that a refusal pauses no merges. */
static status rehearse(const job_round *at, const merge_clauses *merges, const char *rename,
                       error *err) {
    const follow_job *job = at->job;
    TRY(require_no_detached_part(job, err));
    sql_table trial = ledger_unique_table(at->scope, &at->book, "trial");
    TRY(job_change(job, sql_format(at->scope, "CREATE TABLE $t AS $t", &trial, &job->target), err));
    cursor after = round_next_step(at).after;
    status result = merges->is_paused ? alter_work_table(at, &trial, rename, err)
                                      : try_pause(at, &trial, merges, err);
    if (result == OK && !merges->is_paused)
        result = alter_copy(at, &trial, &after, &(pairs){0}, err);
    ledger_drop(job, &trial, &(error){0}); /* or it is swept after the next step */
    return result;
}

/* Like plan_alter, but merges are paused before a run of renames, and resumed before whatever
 * follows it. That may be a refusal, which the next round then meets again. */
static status plan_target_alter(const job_round *at, const pairs *columns, cursor *after,
                                error *err) {
    merge_clauses merges;
    TRY(merge_clauses_of(at->scope, at->job, &merges, err));
    status result = plan_alter(at, columns, after, err);
    bool renames = result == OK && after->alter && text_starts_with(after->alter, "RENAME ");
    if (renames) {
        result = rehearse(at, &merges, after->alter, err);
        renames = result == OK;
    }
    if (!renames && !merges.is_paused)
        return result;
    if (renames != merges.is_paused) {
        *after = round_next_step(at).after;
        after->alter = renames ? merges.pause : merges.resume;
    }
    return merges_drain(&at->book, err);
}

/* A rebuild can do without a step's rows, but not without its ALTER, which the cursor counts as
 * done: the target would keep a column, perhaps its key, that nothing fills any more. */
static status publish(const job_round *at, bool rebuilding, error *err) {
    const char *alter = at->book.position.alter;
    status result = ledger_publish(&at->book, &at->target, err);
    if (result == ERR_INVALID)
        error_advise(err, "if ClickHouse keeps refusing, %s" REBUILD_ADVICE,
                     alter ? "create the target again and " : "", at->job->name);
    return rebuilding && !alter ? OK : result;
}

static status take_step(job_round *at, error *err) {
    follow_job *job = at->job;
    const cursor *position = &at->book.position;
    bool rebuilding = job_is_rebuilding(job);
    bool fresh = at->book.current.step == 0;
    if (position->mirror.recipe && round_owns_target(at))
        return refuse(at, "the target is a mirror job's, so drop it first", err);
    if (round_owns_target(at)) {
        TRY(publish(at, rebuilding, err));
    } else if (!rebuilding && (!fresh || at->target.has_rows)) {
        return refuse(at,
                      fresh ? "the target has rows that this job did not copy"
                            : "the target was dropped or replaced",
                      err);
    }
    changes_request request;
    TRY(resolve(at, &request, err));
    if (!at->target.uuid)
        return create_target(at, err);
    if (at->book.offer.step)
        return round_commit_offer(at, err);
    if (rebuilding)
        return start_over(at, err);
    if (!fresh && !(text_equal(position->table_uuid, at->table.metadata->uuid) &&
                    text_equal(position->ref, at->table.ref_name)))
        return refuse(at, "the target follows another table or ref, or the table was re-created",
                      err);
    if (position->must_reload)
        return reload(at, &request, err);
    pairs columns;
    ledger_step step = round_next_step(at);
    TRY(table_columns(at->scope, job, &job->target, &columns, err));
    TRY(plan_target_alter(at, &columns, &step.after, err));
    if (step.after.alter)
        return commit(at, &step, err);
    TRY(list_inserted(at, &columns, &step.columns, err));
    return copy_rows(at, &request, &step, err);
}

static status append_poll(follow_job *job, error *err) {
    return rounds_poll(job, take_step, err);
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
