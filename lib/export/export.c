/* Writes the files first, however long that takes, and then commits them. The batch id is looked up
 * before the SELECT runs, which makes a replay cheap, and again in each attempt, which makes it
 * safe. */
#include "export/export.h"

#include "export/conversion.h"
#include "export/position.h"
#include "iceberg/value_text.h"
#include "manage/export_positions.h"
#include "rest/features.h"

typedef struct {
    export_request *request;
    digest identity;
    written_files written;
} export_run;

static status look_up(export_run *self, batch_ledger *ledger, error *err) {
    batch *given = &self->request->batch;
    batch_history history;
    TRY(ledger_find(ledger, &given->id, &self->identity, &history, err));
    if (history.standing == BATCH_PASSED)
        return FAIL(err, ERR_FENCED,
                    "writer %s has gone past this batch, and the table no longer tells whether it "
                    "landed; only if its rows are missing, export them under a higher number",
                    given->id.writer);
    given->outcome = history.standing == BATCH_SEEN ? BATCH_REPLAYED : BATCH_EMPTY;
    given->snapshot_id = history.snapshot_id;
    given->in_branch = history.in_branch;
    return OK;
}

/* False also if the table lacks the cursor, or the files' bounds do not tell. */
static bool is_ahead(arena *scope, const written_files *written, const table_metadata *table,
                     const export_position *position) {
    const schema_field *field =
        type_child_by_name(&table->current_schema->columns, position->cursor);
    error ignored;
    scalar reached, greatest;
    if (!field || scalar_form_of(field->type.kind) == HOLDS_BYTES ||
        scalar_from_text(scope, &field->type, slice_of(position_value(position)), &reached,
                         &ignored) != OK)
        return false;
    for (size_t i = 0; i < written->files.count; i++) {
        const column_stats *stats = data_file_column(&written->files.items[i].file, field->id);
        if (stats && stats->upper.data &&
            scalar_decode(&field->type, stats->upper, &greatest, &ignored) == OK &&
            scalar_compare(&greatest, &reached) > 0)
            return true;
    }
    return false;
}

static status require_behind(arena *scope, const written_files *written, const commit_base *base,
                             const known_job *job, error *err) {
    export_position position;
    TRY(position_find(scope, base->metadata, base->parent, job->writer, ABSENT, &position, err));
    if (!position.cursor)
        position = (export_position){.cursor = job->cursor, .after = job->start_after};
    if (!position.cursor || written->rows == 0)
        return OK;
    if (!position_value(&position))
        return FAIL(err, ERR_INVALID,
                    "the export job of %.200s has committed nothing yet, and would add these rows "
                    "again; wait for it",
                    job->writer);
    if (is_ahead(scope, written, base->metadata, &position))
        return FAIL(err, ERR_INVALID,
                    "the export job of %.200s has reached only %.200s = %.100s, and would add "
                    "the later rows again; leave them out",
                    job->writer, position.cursor, position_value(&position));
    return OK;
}

/* A backfill from a job's source may hold rows that the job has yet to export. */
static status require_behind_jobs(arena *scope, const export_run *self, const commit_base *base,
                                  error *err) {
    const pairs *properties = &base->metadata->properties;
    for (size_t i = 0; i < self->request->jobs.count; i++)
        TRY(require_behind(scope, &self->written, base, &self->request->jobs.items[i], err));
    for (size_t i = 0; i < properties->count; i++) {
        const char *key = properties->items[i].key;
        if (text_starts_with(key, EXPORT_POSITION_PREFIX))
            TRY(require_behind(scope, &self->written, base,
                               &(known_job){.writer = key + strlen(EXPORT_POSITION_PREFIX)}, err));
    }
    return OK;
}

static status plan(snapshot_commit *commit, commit_plan *out, error *err) {
    export_run *self = commit->context;
    export_request *request = self->request;
    batch_ledger ledger = {.scope = out->change.scope,
                           .table = commit->base.metadata,
                           .branch = commit->table.ref_name};
    TRY(look_up(self, &ledger, err));
    if (request->batch.outcome == BATCH_REPLAYED)
        return OK;
    if (request->replace_partitions && self->written.spec_id != ledger.table->default_spec->id)
        return FAIL(err, ERR_FENCED, "the partitioning changed during the export; run this again");
    TRY(written_files_plan(&self->written, commit, out, ABSENT, err));
    if (request->replace_partitions && !request->ahead_of_job &&
        require_behind_jobs(ledger.scope, self, &commit->base, err) != OK) {
        error_advise(err, "if no job will export these rows, add --ahead-of-job");
        return err->code;
    }
    if (request->replace_partitions)
        TRY(overwrite_partitions(&request->overwrite, commit, out, err));
    if (request->dry_run)
        return OK;
    out->change.adds_the_same = true;
    TRY(ledger_add(&ledger, &request->batch.id, &self->identity, err));
    TRY(ledger_write(&ledger, out->change.snapshot_id, &out->change.summary, &out->properties,
                     err));
    /* A writer's numbers must have no gap. Any other id is not worth an empty snapshot. */
    out->needed_without_files = request->batch.id.writer != NULL;
    out->witness = out->properties.count > 0 ? out->properties.items[0].key : NULL;
    return OK;
}

static const snapshot_operation appending = {.name = "append", .plan = plan};
static const snapshot_operation replacing = {.name = "overwrite", .plan = plan};

static status write_and_commit(arena *scope, client *from, const resolved_table *table,
                               export_run *self, error *err) {
    export_request *request = self->request;
    write_request rows = {.client = from,
                          .table = table,
                          .server = request->server,
                          .select = request->select,
                          .timeout_ms = request->timeout_ms,
                          .dry_run = request->dry_run,
                          .progress = request->progress};
    commit_base base;
    TRY(base_load(scope, from, table, &base, err)); /* refuses what cannot be written */
    request->overwrite =
        (partition_overwrite){.has_read = true,
                              .read_snapshot_id = base.parent ? base.parent->id : ABSENT,
                              .dry_run = request->dry_run};
    TRY(convert_select(scope, &rows, err));
    TRY(write_data_files(scope, &rows, &self->written, err));
    snapshot_commit commit = {.operation = request->replace_partitions ? &replacing : &appending,
                              .context = self,
                              .needs_history = true,
                              .patient = true,
                              .snapshot_id = ABSENT};
    if (request->dry_run && !request->replace_partitions)
        return OK;
    TRY(written_files_commit(scope, &rows, &self->written, &commit, err));
    if (commit.snapshot_id != ABSENT) {
        request->batch.outcome = BATCH_COMMITTED;
        request->batch.snapshot_id = commit.snapshot_id;
    }
    return OK;
}

status export_select(arena *scope, client *from, const table_ref *table, export_request *request,
                     error *err) {
    export_run self = {.request = request};
    TRY_ALLOC(sha256(slice_of(request->select), &self.identity), err);
    if (table->snapshot_id != ABSENT)
        return FAIL(err, ERR_INVALID, "commits go to a branch, not to a snapshot id");
    resolved_table read;
    TRY(resolve_table(scope, from, table,
                      &(resolve_options){.all_snapshots = true, .allow_missing_ref = true}, &read,
                      err));
    batch_ledger ledger = {.scope = scope, .table = read.metadata, .branch = read.ref_name};
    batch *result = &request->batch;
    if (result->id.text && !result->id.writer)
        TRY_IN(catalog_require(read.catalog, FEATURE_FREE_FORM_IDS, err), err, "%s", read.name);
    TRY_IN(look_up(&self, &ledger, err), err, "%s", read.name);
    if (result->outcome != BATCH_REPLAYED)
        TRY(write_and_commit(scope, from, &read, &self, err));
    if (result->outcome == BATCH_REPLAYED)
        return OK;
    result->file_count = (int64_t)self.written.files.count;
    result->row_count = self.written.rows;
    request->bytes = self.written.bytes;
    return OK;
}
