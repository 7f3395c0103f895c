/* Mirror jobs. Each step builds a new target beside the old one, and ledger.c swaps it in exactly
 * once, so a reader sees one whole snapshot (F2).
 *
 * A step is an update if it can be: it clones the target, deletes and inserts the rows by which two
 * snapshots differ, and so costs little more than the files that changed. Whatever an update cannot
 * do, it reports as ERR_CONFLICT, and the same attempt then reloads the table from nothing. */
#include "follow/clone.h"
#include "follow/drift.h"
#include "follow/mirror_purge.h"
#include "follow/rounds.h"
#include "rest/features.h"

#include <inttypes.h>

/* A DELETE waits for the merges of its parts, so a table that is being updated has only short ones.
 */
static const int64_t brief_merge_bytes = 4 * (int64_t)MIB;

typedef struct {
    job_round *at;
    mirror_layout layout;
    spare_state spare;
    bool reloads;
    error cause; /* of the reload */
} mirror_step;

static int64_t head_id(const job_round *at) {
    return at->table.snapshot ? at->table.snapshot->id : 0;
}

static status check_target(const job_round *at, error *err) {
    const table_seal *seal = &at->book.position.mirror.seal;
    mirror_facts now;
    TRY(mirror_inspect(at->scope, at->job, &at->job->target, seal, &now, err));
    if (!text_equal(now.uuid, at->target.uuid)) /* by another follower, as a rule */
        return FAIL(err, ERR_UNAVAILABLE, "the target was replaced during a step");
    if (now.seal.definition != seal->definition)
        return FAIL(err, ERR_CONFLICT, "someone altered the target");
    if (now.seal.rows != seal->rows || now.seal.last_block > seal->last_block)
        return FAIL(err, ERR_CONFLICT, "someone changed the target's rows");
    return OK;
}

static status check_position(const mirror_step *step, error *err) {
    const job_round *at = step->at;
    const cursor *position = &at->book.position;
    if (position->must_reload)
        return FAIL(err, ERR_CONFLICT, "--rebuild was given");
    if (!at->target.uuid)
        return FAIL(err, ERR_CONFLICT, "the target does not exist");
    if (!text_equal(position->table_uuid, at->table.metadata->uuid))
        return FAIL(err, ERR_CONFLICT,
                    "the target is of another table, or the table was re-created");
    if (!text_equal(position->mirror.recipe, step->layout.recipe))
        return FAIL(err, ERR_CONFLICT, "the job's keys or the table's name mapping changed");
    return OK;
}

/* Updating. */

/* Gives `altered` the target's rows, in the table's new columns. */
static status alter_clone(const mirror_step *step, const sql_table *altered, error *err) {
    const job_round *at = step->at;
    const follow_job *job = at->job;
    const cursor *position = &at->book.position;
    TRY(clone_without_merges(job, altered, err));
    for (data_type known = position->columns; !job->options->dry_run;) {
        pairs present;
        const char *alter = NULL;
        data_type before = known;
        drift state = {&before, &step->layout.columns, &present, false, position->last_column_id};
        TRY(table_columns(at->scope, job, altered, &present, err));
        TRY(drift_next(at->scope, &state, &alter, &known, err));
        if (!alter)
            break;
        TRY(job_change(job, sql_format(at->scope, "ALTER TABLE $t $s", altered, alter), err));
    }
    return OK;
}

static status clone_base(const mirror_step *step, const mirror_attempt *in, error *err) {
    const job_round *at = step->at;
    const cursor *position = &at->book.position;
    if (step->spare == SPARE_READY)
        return clone_parts(at->job, &(sql_table){at->book.database, position->mirror.spare},
                           in->copy, err);
    if (type_equal(&position->columns, &step->layout.columns))
        return clone_parts(at->job, &at->job->target, in->copy, err);
    sql_table altered = ledger_table(at->scope, &at->book, "altered", in->id);
    TRY(alter_clone(step, &altered, err));
    TRY(clone_parts(at->job, &altered, in->copy, err));
    return ledger_drop(at->job, &altered, err);
}

static int64_t count_records(const table_files *files) {
    int64_t sum = 0;
    for (size_t i = 0; i < files->count; i++)
        if (__builtin_add_overflow(sum, files->items[i].file->record_count, &sum))
            return ABSENT;
    return sum;
}

static status fill_copy(mirror_attempt *in, mirror_facts *facts, error *err) {
    const follow_job *job = in->book->job;
    TRY(mirror_apply(in, err));
    TRY(mirror_inspect(in->scope, job, in->copy, NULL, facts, err));
    const live_files *live = &in->diff.after->live;
    bool has_all = live->deletes.count == 0 && !in->layout->where;
    return ledger_check_rows(job, facts->seal.rows, has_all ? count_records(&live->files) : ABSENT,
                             err);
}

static status update(const mirror_step *step, mirror_attempt *in, mirror_facts *facts, error *err) {
    const job_round *at = step->at;
    const cursor *position = &at->book.position;
    bool from_spare = step->spare == SPARE_READY;
    int64_t id = from_spare ? position->mirror.spare_snapshot_id : position->snapshot_id;
    const snapshot *before = metadata_snapshot(at->table.metadata, id);
    if (id != 0 && !before)
        return FAIL(err, ERR_CONFLICT, "snapshot %" PRId64 " has expired", id);
    TRY(mirror_compare(in, before, err));
    if (count_records(&in->diff.gone) > count_records(&in->diff.before->live.files) / 2)
        return FAIL(err, ERR_CONFLICT, "most of its files were replaced");
    TRY(mirror_create(&step->layout, in->copy, brief_merge_bytes, err));
    status cloned = clone_base(step, in, err);
    if (cloned != OK && cloned != ERR_INVALID)
        return cloned;
    /* After the clone, so that no change by hand can slip in between. */
    if (!from_spare)
        TRY(check_target(at, err));
    if (cloned != OK) /* as for an ALTER of a key column */
        return err->code = ERR_CONFLICT;
    return fill_copy(in, facts, err);
}

static status reload(const mirror_step *step, mirror_attempt *in, mirror_facts *facts, error *err) {
    const follow_job *job = step->at->job;
    TRY(mirror_compare(in, NULL, err));
    TRY(job_ensure_database(job, job->target.database, "", err));
    TRY(ledger_drop(job, in->copy, err));
    TRY(mirror_create(&step->layout, in->copy, purge_merge_bytes(&in->diff), err));
    return fill_copy(in, facts, err);
}

static status build_copy(void *context, const sql_table *copy, attempt_id ours, cursor *after,
                         error *err) {
    mirror_step *step = context;
    job_round *at = step->at;
    mirror_attempt in = {at->scope, &at->book, ours, &step->layout, &at->table, .copy = copy};
    mirror_cursor *mirror = &after->mirror;
    mirror_facts facts;
    status result = step->reloads ? OK : update(step, &in, &facts, err);
    if (result == ERR_CONFLICT) {
        step->reloads = true;
        step->cause = *err;
    }
    TRY(step->reloads ? reload(step, &in, &facts, err) : result);

    if (step->reloads || step->spare == SPARE_READY) {
        mirror->dead_since_ms = mirror->spare_since_ms; /* any dead rows are younger */
        mirror->merged_parts = facts.parts;
    }
    if (step->reloads || step->spare != SPARE_BUSY)
        mirror->spare = NULL;
    mirror->recipe = step->layout.recipe;
    mirror->seal = facts.seal;
    after->snapshot_id = head_id(at);
    after->sequence_number = at->table.snapshot ? at->table.snapshot->sequence_number : 0;
    after->columns = step->layout.columns;
    after->last_column_id = at->table.metadata->last_column_id;
    after->loading = false;
    return purge_if_due(&in, &facts, mirror, err);
}

/* Deciding. */

static status commit(mirror_step *step, error *err) {
    job_round *at = step->at;
    ledger_step next = round_next_step(at);
    int64_t unused = 0;
    next.build = build_copy;
    next.context = step;
    at->job->metrics.snapshots_behind = next.after.snapshot_id != head_id(at);
    TRY_IN(round_commit(at, &next, &unused, err), err, "%s", at->table.name);
    const char *how = step->reloads                ? ", loaded whole since "
                      : step->spare == SPARE_READY ? ", purged"
                                                   : "";
    job_report(at->job, "at snapshot %" PRId64 " of %s with %" PRId64 " rows%s%s", head_id(at),
               at->table.name, next.after.mirror.seal.rows, how, step->cause.message);
    at->job->metrics.purge_overdue = purge_is_overdue(at->job, &next.after.mirror);
    at->settled_ms = purge_next_ms(at->job, &next.after.mirror, at->settled_ms);
    return OK;
}

static status follow_table(job_round *at, error *err) {
    const cursor *position = &at->book.position;
    mirror_step step = {.at = at};
    TRY_IN(mirror_layout_of(at->scope, at->job, &at->table, &step.layout, err), err, "%s",
           at->table.name);
    step.reloads = check_position(&step, &step.cause) != OK;
    bool same_columns = type_equal(&position->columns, &step.layout.columns);
    if (!step.reloads && same_columns) /* otherwise the spare is of no use */
        TRY(purge_look(at->scope, &at->book, &step.spare, err));
    if (step.reloads || !same_columns || position->snapshot_id != head_id(at) ||
        step.spare == SPARE_READY || step.spare == SPARE_LOST ||
        purge_next_ms(at->job, &position->mirror, 1) == 0)
        return commit(&step, err);
    status checked = check_target(at, err);
    if (checked == ERR_CONFLICT) {
        step.reloads = true;
        step.cause = *err;
        return commit(&step, err);
    }
    at->settled_ms = purge_next_ms(at->job, &position->mirror, at->settled_ms);
    return checked;
}

/* The history is needed only to read the snapshot that a step starts from. */
static status resolve(job_round *at, error *err) {
    const follow_job *job = at->job;
    const cursor *position = &at->book.position;
    resolve_options options = {.all_snapshots = position->mirror.spare};
    TRY(resolve_table(at->scope, job->client, &job->source, &options, &at->table, err));
    TRY_IN(catalog_require(at->table.catalog, FEATURE_CHANGES, err), err, "%s", at->table.name);
    if (options.all_snapshots || position->snapshot_id == 0 ||
        metadata_snapshot(at->table.metadata, position->snapshot_id))
        return OK;
    options.all_snapshots = true;
    return resolve_table(at->scope, job->client, &job->source, &options, &at->table, err);
}

static status take_step(job_round *at, error *err) {
    follow_job *job = at->job;
    const cursor *position = &at->book.position;
    job->metrics.purge_overdue = purge_is_overdue(job, &position->mirror);
    bool is_ours = round_owns_target(at) && (position->mirror.recipe || position->must_reload);
    if (at->target.uuid && !is_ours && !job_is_rebuilding(job))
        return FAIL(err, ERR_CONFLICT,
                    "the target is a table that this job did not make; drop it, or run 'icefence "
                    "follow --rebuild %s' to replace it",
                    job->name);
    TRY(ledger_sweep(&at->book, err));
    TRY(resolve(at, err));
    if (at->book.offer.step)
        return round_commit_offer(at, err);
    ledger_step order = round_next_step(at);
    if (job_is_rebuilding(job))
        return round_start_over(at, &order, err);
    TRY(follow_table(at, err));
    job->metrics.snapshots_behind = 0;
    at->caught_up = true;
    return OK;
}

static status mirror_poll(follow_job *job, error *err) {
    return rounds_poll(job, take_step, err);
}

static status configure_mirror(arena *owner, follow_job *job, error *err) {
    if (pairs_int(job->settings, "purge-ms", 1) < 1)
        return FAIL(err, ERR_CONFIG, "'purge-ms' must be above 0");
    TRY(job_read_table(owner, job, err));
    return job_read_target(owner, job, err);
}

const job_type mirror_job_type = {
    .name = "mirror",
    .keys = (const char *const[]){"work-database", "order-by", "partition-by", "columns", "filter",
                                  "purge-ms", NULL},
    .can_rebuild = true,
    .configure = configure_mirror,
    .poll = mirror_poll,
};
