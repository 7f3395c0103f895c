/* The export job, which copies a ClickHouse table's new rows to Iceberg. Each step takes the rows
 * whose cursor is above the stored position and at least the lag old, and commits them together
 * with the new position.
 *
 * Enforces E2 (Exported once): a step lands only while the branch still has the position that it
 * started from, and rows that turn up behind the position stop the job.
 *
 * A time says how old it is. For an integer, the job notes the greatest value that it sees, and
 * exports up to that once the lag has passed. */
#include "base/file.h"
#include "base/trace.h"
#include "clickhouse/column_list.h"
#include "export/conversion.h"
#include "export/source_cursor.h"
#include "follow/job.h"
#include "rest/features.h"
#include "json/state_file.h"

#include <inttypes.h>

enum {
    DEFAULT_LAG_MS = 30 * 1000,
    DEFAULT_STEP_ROWS = 10 * 1000 * 1000,
    DEFAULT_STEP_TIMEOUT_MS = 3600 * 1000,
    RESTATE_AFTER_MS = 3600 * 1000,
};

/* Each commit makes a file for every partition that has new rows, so they should not be frequent.
 */
#define DEFAULT_POLL_MS "60000"

static const state_format sighting_format = {"the note of a cursor", 1, 64 * KIB};

/* One poll. */
typedef struct {
    follow_job *job;
    source_cursor cursor;
    const char *writer;
    int64_t lag_ms;
    const char *ripe; /* the condition for rows that are old enough; NULL if none is */
    bool notes_anew;  /* an integer cursor's note has served, or is missing */
    bool recounted;
} exporter;

typedef struct {
    const exporter *poll;
    resolved_table table;
    export_position from;
    export_position to;
    written_files written;
    bool overtaken;
} export_step;

static status find_position(arena *scope, const exporter *self, const resolved_table *table,
                            export_position *out, error *err) {
    const table_metadata *metadata = table->metadata;
    const snapshot *head = table->snapshot
                               ? table->snapshot
                               : metadata_snapshot(metadata, metadata->current_snapshot_id);
    const pairs *settings = self->job->settings;
    TRY(position_find(scope, metadata, head, self->writer,
                      pairs_int(settings, "resume-from", ABSENT), out, err));
    if (out->cursor && !text_equal(out->cursor, self->cursor.column))
        return FAIL(err, ERR_CONFIG,
                    "the rows so far were exported by the cursor '%s'; to change it, give the job "
                    "a new `writer`, and `start-after`",
                    out->cursor);
    if (!out->cursor)
        out->after = pairs_get(settings, "start-after");
    out->cursor = self->cursor.column;
    return OK;
}

static status plan(snapshot_commit *commit, commit_plan *out, error *err) {
    export_step *step = commit->context;
    export_position now;
    TRY(find_position(out->change.scope, step->poll, &commit->table, &now, err));
    step->overtaken = now.snapshot_id != step->from.snapshot_id ||
                      !text_equal(commit->base.metadata->uuid, step->table.metadata->uuid);
    if (step->overtaken)
        return OK;
    out->change.adds_the_same = true;
    step->to.first_sequence_number = now.first_sequence_number;
    TRY(written_files_plan(&step->written, commit, out, ABSENT, err));
    return position_plan(&step->to, step->poll->writer, &commit->base, out, err);
}

static const snapshot_operation exporting = {.name = "append", .plan = plan};

/* A range may have fewer rows than were exported, after a TTL or a merge, but never more. */
static status find_late_rows(const exporter *self, export_position *position, bool *found,
                             error *err) {
    int64_t rows[POSITION_MOST_RANGES];
    if (position->range_count == 0)
        return OK;
    TRY(cursor_recount(&self->cursor, position, rows, err));
    for (size_t i = 0; i < position->range_count; i++) {
        cursor_range *range = &position->ranges[i];
        const char *after = i ? range[-1].upto : position->after;
        if (rows[i] <= range->rows)
            continue;
        error_set(err, ERR_FENCED,
                  "%" PRId64 " late row%s came after the export had passed %s %s%s%sup to %s",
                  rows[i] - range->rows, rows[i] - range->rows == 1 ? "" : "s", position->cursor,
                  after ? "above " : "", after ? after : "", after ? " and " : "", range->upto);
        if (!text_equal(pairs_get(self->job->settings, "late-rows"), "skip")) {
            error_advise(err,
                         "add that range's missing rows with 'icefence export', raise lag-ms, and "
                         "then run once with late-rows = skip");
            return ERR_FENCED;
        }
        job_report(self->job, "not exported: %s", err->message);
        range->rows = rows[i];
        *found = true;
    }
    return OK;
}

/* Another engine's expiry would in the end remove the proof that the position still holds. */
static bool needs_restating(const export_step *step) {
    const snapshot *stored_in = metadata_snapshot(step->table.metadata, step->from.snapshot_id);
    return step->from.range_count > 0 && step->table.snapshot &&
           stored_in != step->table.snapshot &&
           (!stored_in || os->wall_ms() - stored_in->timestamp_ms > RESTATE_AFTER_MS);
}

/* The cursor is the one column that the Iceberg table need not have. */
static status select_rows(arena *scope, const export_step *step, const char *upto,
                          const char **select, error *err) {
    const source_cursor *cursor = &step->poll->cursor;
    const data_type *wanted = &step->table.metadata->current_schema->columns;
    const char *source = sql_format(scope, "$t", cursor->table);
    data_type columns;
    TRY_ALLOC(source, err);
    TRY(clickhouse_describe(scope, cursor->server, source, NULL, &columns, err));
    buf out = buf_make(scope, 16 * MIB);
    for (size_t i = 0; i < columns.field_count; i++) {
        const char *name = columns.fields[i].name;
        if (!text_equal(name, cursor->column) || type_child_by_name(wanted, name))
            sql_append(&out, "$s$n", out.size ? ", " : "SELECT ", name);
    }
    sql_append(&out, " FROM $s WHERE $s", source,
               cursor_between(scope, cursor, position_value(&step->from), upto));
    return buf_finish(&out, "the SELECT", select, err);
}

static status write_and_commit(arena *scope, export_step *step, const char *upto, error *err) {
    follow_job *job = step->poll->job;
    write_request rows = {.client = job->client,
                          .table = &step->table,
                          .server = &job->server,
                          .timeout_ms = step->poll->cursor.timeout_ms};
    if (upto) {
        TRY(select_rows(scope, step, upto, &rows.select, err));
        TRY(convert_select(scope, &rows, err));
    }
    if (job->options->dry_run) {
        if (upto)
            job->options->report(job, false, rows.select);
        return OK;
    }
    if (upto) {
        TRY(write_data_files(scope, &rows, &step->written, err));
        position_advance(&step->to, (cursor_range){upto, step->written.rows});
    }
    snapshot_commit commit = {
        .operation = &exporting, .context = step, .needs_history = true, .patient = true};
    TRY(written_files_commit(scope, &rows, &step->written, &commit, err));
    if (commit.snapshot_id == ABSENT) {
        TRACE("export", "%s: the position has moved, so the step is dropped", job->name);
        return OK;
    }
    job->metrics.changes++;
    job->metrics.rows += step->written.rows;
    if (upto)
        job_report(job, "exported %" PRId64 " rows, up to %s = %s, in snapshot %" PRId64 " of %s",
                   step->written.rows, step->to.cursor, upto, commit.snapshot_id, step->table.name);
    return OK;
}

static status take_step(exporter *self, bool *more, error *err) {
    SCRATCH(scope);
    follow_job *job = self->job;
    export_step step = {.poll = self};
    TRY(resolve_table(&scope, job->client, &job->source,
                      &(resolve_options){.all_snapshots = true, .allow_missing_ref = true},
                      &step.table, err));
    TRY_IN(catalog_require(step.table.catalog, FEATURE_EXPORT_JOBS, err), err, "%s",
           step.table.name);
    TRY(find_position(&scope, self, &step.table, &step.from, err));
    step.to = step.from;
    bool restates = needs_restating(&step);
    if (!self->recounted)
        TRY(find_late_rows(self, &step.to, &restates, err));
    self->recounted = true;
    int64_t most_rows = pairs_int(job->settings, "step-rows", DEFAULT_STEP_ROWS);
    cursor_range next = {0};
    if (self->ripe) {
        const char *unseen =
            cursor_between(&scope, &self->cursor, position_value(&step.from), NULL);
        TRY(cursor_last_of(&scope, &self->cursor,
                           sql_format(&scope, "$s AND $s", unseen, self->ripe), most_rows, &next,
                           err));
    }
    if (next.upto || restates)
        TRY(write_and_commit(&scope, &step, next.upto, err));
    *more = !job->options->dry_run && (step.overtaken || next.rows == most_rows);
    return OK;
}

static const char *sighting_path(arena *scope, const exporter *self) {
    return text_format(scope, "%s.cursor.json", self->job->state_path);
}

/* A note that cannot be read counts as none, which only costs a wait. */
static status find_ripe(arena *scope, exporter *self, error *err) {
    if (self->cursor.is_time) {
        TRY_ALLOC(self->ripe = cursor_older_than(scope, &self->cursor, self->lag_ms), err);
        return OK;
    }
    self->ripe = self->lag_ms ? NULL : "1";
    const char *path = sighting_path(scope, self), *value = NULL;
    TRY_ALLOC(path, err);
    json *note = NULL;
    int64_t seen_ms = 0, now_ms = os->wall_ms();
    bool noted = self->lag_ms && state_file_read(scope, &sighting_format, path, &note, err) == OK &&
                 text_equal(json_text(json_get(note, "cursor")), self->cursor.column) &&
                 json_get_text(note, "value", JSON_REQUIRED, &value, err) == OK &&
                 json_get_int64(note, "seen-ms", JSON_REQUIRED, &seen_ms, err) == OK &&
                 seen_ms <= now_ms;
    if (noted && seen_ms <= now_ms - self->lag_ms)
        TRY_ALLOC(self->ripe = cursor_between(scope, &self->cursor, NULL, value), err);
    self->notes_anew = self->lag_ms && (!noted || self->ripe);
    return OK;
}

static status note_cursor(arena *scope, const exporter *self, error *err) {
    cursor_range all;
    TRY(cursor_last_of(scope, &self->cursor, "1", 0, &all, err));
    if (!all.upto)
        return OK;
    if (!self->ripe)
        job_report(self->job, "the rows up to %s = %s wait %" PRId64 " ms for late ones",
                   self->cursor.column, all.upto, self->lag_ms);
    const char *path = sighting_path(scope, self);
    TRY_ALLOC(path, err);
    buf text;
    json_writer to = state_begin(scope, &sighting_format, &text);
    json_put_text(&to, "cursor", self->cursor.column);
    json_put_text(&to, "value", all.upto);
    json_put_int(&to, "seen-ms", os->wall_ms());
    return state_file_write(&to, &sighting_format, path, err);
}

static status export_poll(follow_job *job, error *err) {
    SCRATCH(scope);
    const pairs *settings = job->settings;
    exporter self = {
        .job = job,
        .cursor = {.server = &job->server,
                   .table = &job->views.items[0],
                   .column = pairs_get(settings, "cursor"),
                   .timeout_ms = pairs_int(settings, "step-timeout-ms", DEFAULT_STEP_TIMEOUT_MS)},
        .writer = pairs_get(settings, "writer"),
        .lag_ms = pairs_int(settings, "lag-ms", DEFAULT_LAG_MS)};
    TRY(cursor_open(&scope, &self.cursor, err));
    TRY(find_ripe(&scope, &self, err));
    for (bool more = true; more && !job->options->stopping;)
        TRY(take_step(&self, &more, err));
    return self.notes_anew && !job->options->dry_run ? note_cursor(&scope, &self, err) : OK;
}

/* The job's `source` is the Iceberg table, as for every type, and the ClickHouse table is its one
 * view. Together they name its state. */
static status configure_export(arena *owner, follow_job *job, error *err) {
    const char *source = NULL, *cursor = NULL;
    sql_table *table = VECTOR_PUSH(owner, &job->views);
    pairs *settings = NEW(owner, pairs);
    TRY_ALLOC(table && settings, err);
    TRY(job_read_table(owner, job, err));
    TRY(job_require(job, "source", &source, err));
    TRY(job_require(job, "cursor", &cursor, err));
    TRY_IN(sql_table_parse(owner, source, table, err), err, "source");
    const char *trusted = pairs_get(job->settings, "resume-from");
    const char *fault =
        job->source.snapshot_id != ABSENT    ? "'table' must be a branch, not a snapshot id"
        : pairs_get(job->settings, "target") ? "an export writes to 'table', and takes no 'target'"
        : pairs_int(job->settings, "step-rows", 1) < 1 ? "'step-rows' must be above 0"
        : trusted && pairs_int(job->settings, "resume-from", ABSENT) < 0
            ? "'resume-from' must be a snapshot id"
            : NULL;
    if (fault)
        return FAIL(err, ERR_CONFIG, "%s", fault);
    TRY_ALLOC(pairs_add(owner, settings, "poll-ms", DEFAULT_POLL_MS) &&
                  pairs_add(owner, settings, "writer",
                            text_format(owner, "%s.%s", table->database, table->name)) &&
                  pairs_merge(owner, settings, job->settings),
              err);
    job->settings = settings;
    return OK;
}

const job_type export_job_type = {
    .name = "export",
    .keys = (const char *const[]){"source", "cursor", "lag-ms", "late-rows", "step-rows",
                                  "start-after", "writer", "resume-from", NULL},
    .configure = configure_export,
    .poll = export_poll,
};
