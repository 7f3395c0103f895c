/* Actors that remove rows or move them between files, through the product's real operations. There
 * is no ClickHouse here, so the name of each file that they write says which batches it holds or
 * deletes. Each call notes what it means to remove. Whatever raced it, its snapshot must then hold
 * its parent's rows less exactly those (W7). */
#include "actors.h"
#include "base/random.h"
#include "commit/rewrite.h"

#include <inttypes.h>
#include <stdlib.h>

#define NAME_MARK "/batches-"

static const table_ref orders = {.id = {{.items = (const char *[]){"shop"}, .count = 1}, "orders"},
                                 .snapshot_id = ABSENT};

static batch_set batches_in(const data_file *file) {
    const char *mark = strstr(file->path, NAME_MARK);
    return mark ? strtoull(mark + strlen(NAME_MARK), NULL, 16) : BATCH(file->record_count);
}

batch_set visible_batches(const manifest_entry *data, const live_entries *all) {
    batch_set left = batches_in(&data->file);
    for (size_t i = 0; i < all->count; i++) {
        const manifest_entry *each = all->items[i];
        bool applies = each->file.content == CONTENT_EQUALITY_DELETES
                           ? each->sequence_number > data->sequence_number
                           : each->sequence_number >= data->sequence_number &&
                                 text_equal(each->file.referenced_data_file, data->file.path);
        left &= applies ? ~batches_in(&each->file) : left;
    }
    return left;
}

/* The commit uploads it, and so deletes it after a failure. */
static status add_file(snapshot_commit *commit, commit_plan *plan, const char *name, data_file file,
                       int64_t sequence_number, error *err) {
    arena *scope = plan->change.scope;
    new_file *upload = VECTOR_PUSH(scope, &plan->uploads);
    TRY_ALLOC(upload && name, err);
    upload->contents = parquet_file(1);
    TRY(location_join(scope, &commit->base.folders.data, name, &upload->where, err));
    TRY_ALLOC(file.path = base_spell(scope, &commit->base, &upload->where), err);
    file.format = "PARQUET";
    file.record_count = 1;
    file.size = (int64_t)upload->contents.size;
    return change_add_file(&plan->change, commit->base.metadata->default_spec, &file,
                           sequence_number, err);
}

static const char *name_for(batch_set batches) {
    UNOBSERVED;
    return TEXT(NAME_MARK "%" PRIx64 "-%s.parquet", batches, uuid_v4().text) + 1;
}

static status add_copy(void *name, snapshot_commit *commit, commit_plan *plan,
                       int64_t sequence_number, error *err) {
    return add_file(commit, plan, name, data_file_make(), sequence_number, err);
}

static operation *begin_removal(batch_set removes) {
    operation *call = operation_begin(OPERATION_COMMIT);
    call->changes_files = true;
    call->removes = removes;
    return call;
}

static bool end_removal(operation *call, status result, const error *failure) {
    call->reported_failure = result != OK && result != ERR_UNKNOWN && !task_process()->dead;
    CHECK(!call->reported_failure || !call->landed, "W4",
          "a rewrite landed, but was reported as failed: %s", failure->message);
    return result == OK;
}

/* Some of the first batches, which may not have been committed yet. */
static batch_set some_batches(void) {
    return BATCH(sim_between(1, 4)) | BATCH(sim_between(1, 8));
}

static status choose_files(arena *scope, const actor *self, batch_set deleted, file_rewrite *change,
                           batch_set *kept, error *err) {
    const resolved_table *table = change->table;
    manifest_source source = manifest_source_of(self->client, table);
    live_files live;
    TRY(live_files_load(scope, &source, table->metadata, table->snapshot, NULL, MANIFEST_NO_STATS,
                        &live, err));
    const snapshot_contents *truth = contents_of(table->snapshot);
    for (size_t i = 0; i < live.files.count; i++) {
        const table_file *file = &live.files.items[i];
        if (deleted ? !(batches_in(file->file) & deleted) : i > 0 && sim_chance(200))
            continue;
        TRY_ALLOC(table_files_add(scope, &change->removed, file), err);
        *kept |= visible_batches(file->entry, &truth->entries) & ~deleted;
    }
    return OK;
}

static status rewrite(actor *self, batch_set deleted, error *err) {
    SCRATCH(scope);
    resolved_table table;
    TRY(resolve_table(&scope, self->client, &orders, &(resolve_options){0}, &table, err));
    if (!table.snapshot)
        return OK;
    file_rewrite change = {.table = &table, .merges_manifests = !deleted};
    /* The files have no statistics, so any filter may match any of them. */
    TRY(filter_parse(&scope, slice_of(deleted ? "id = 1" : ""), table.schema, &change.deleted,
                     err));
    batch_set kept = 0;
    TRY(choose_files(&scope, self, deleted, &change, &kept, err));
    change.add_files = kept ? add_copy : NULL;
    change.context = (void *)name_for(kept);
    trace("rewrites %zu files to %" PRIx64 ", deleting %" PRIx64, change.removed.count, kept,
          deleted);
    task_sleep(sim_between(0, 2 * self->longest_pause_us)); /* as ClickHouse copies the rows */
    return change.removed.count > 0 ? commit_rewrite(self->client, &change, err) : OK;
}

bool step_compact(actor *self) {
    operation *call = begin_removal(0);
    return end_removal(call, rewrite(self, 0, &self->failure), &self->failure);
}

bool step_delete(actor *self) {
    operation *call = begin_removal(some_batches());
    return end_removal(call, rewrite(self, call->removes, &self->failure), &self->failure);
}

/* Delete files, as another engine's merge-on-read writes them. Each attempt plans on its own base,
 * so it needs no validation. */
static status plan_delete_files(snapshot_commit *commit, commit_plan *plan, error *err) {
    batch_set deleted = ((const operation *)commit->context)->removes;
    data_file file = data_file_make();
    if (sim_chance(500)) {
        static const int64_t key = 1;
        file.content = CONTENT_EQUALITY_DELETES;
        file.equality_ids = &key;
        file.equality_count = 1;
        return add_file(commit, plan, name_for(deleted), file, ABSENT, err);
    }
    const live_entries *live = &contents_of(commit->base.parent)->entries;
    file.content = CONTENT_POSITION_DELETES;
    for (size_t i = 0; i < live->count; i++) {
        const data_file *data = &live->items[i]->file;
        file.referenced_data_file = data->path;
        if (data->content == CONTENT_DATA && (batches_in(data) & deleted))
            TRY(add_file(commit, plan, name_for(deleted), file, ABSENT, err));
    }
    return OK;
}

bool step_add_delete_files(actor *self) {
    static const snapshot_operation row_delta = {.name = "delete", .plan = plan_delete_files};
    SCRATCH(scope);
    operation *call = begin_removal(some_batches());
    world.has_delete_files = true;
    snapshot_commit commit = {.operation = &row_delta, .context = call};
    status result = snapshot_commit_run(&scope, self->client, &orders, &commit, &self->failure);
    return end_removal(call, result, &self->failure);
}

status begin_overwrite(actor *self, operation *call, int batch_number, partition_overwrite *out) {
    SCRATCH(scope);
    resolved_table table;
    TRY(resolve_table(&scope, self->client, &orders, &(resolve_options){0}, &table,
                      &self->failure));
    call->changes_files = true;
    call->removes = contents_of(table.snapshot)->batches;
    call->adds = BATCH(batch_number);
    *out = (partition_overwrite){.has_read = true,
                                 .read_snapshot_id = table.snapshot ? table.snapshot->id : ABSENT};
    task_sleep(sim_between(0, 2 * self->longest_pause_us));
    return OK;
}
