/* The filter, the types and the files are checked first, and the groups are then copied a few at a
 * time. The new files are deleted again only if the commit is proven not to land (W5). */
#include "upkeep/rewriter.h"

#include "base/parallel.h"
#include "base/trace.h"
#include "upkeep/checked_copy.h"
#include "upkeep/fidelity.h"

#include <pthread.h>
#include <stdio.h>

enum {
    GROUPS_AT_ONCE = 4,
    MOST_ROUNDS = 3
};

typedef struct {
    const rewrite_kind *kind;
    const rewrite_options *options;
    rewrite_choice choice;
    copy_terms terms;
    group_copy *copies; /* one per group */
    table_files copied;
    pthread_mutex_t reporting;
    size_t files_done;
} rewriter;

/* A long rewrite outlasts any one deadline, so each step gets its own. */
static file_reading fresh_reading(const rewriter *self) {
    file_reading reading = self->choice.reading;
    reading.table.store.due = deadline_in(2 * reading.timeout_ms);
    return reading;
}

static status prepare_group(void *context, size_t index, arena *scope, error *err) {
    const rewriter *self = context;
    file_reading reading = fresh_reading(self);
    return copy_prepare(scope, &reading, &self->terms, &self->copies[index], err);
}

static status copy_group(void *context, size_t index, arena *scope, error *err) {
    rewriter *self = context;
    file_reading reading = fresh_reading(self);
    TRY(copy_run(scope, &reading, &self->terms, &self->copies[index], err));
    const commit_progress *progress = &self->options->progress;
    pthread_mutex_lock(&self->reporting);
    self->files_done += self->copies[index].files.count;
    if (progress->report)
        progress->report(progress->context, "rewriting files", self->files_done,
                         self->copied.count);
    pthread_mutex_unlock(&self->reporting);
    return OK;
}

static status copy_groups(rewriter *self, error *err) {
    rewrite_choice *choice = &self->choice;
    size_t count = choice->groups.count;
    TRY_ALLOC(self->copies = NEW_ARRAY(choice->scope, group_copy, count + 1), err);
    for (size_t i = 0; i < count; i++) {
        self->copies[i].files = choice->groups.items[i];
        for (size_t k = 0; k < choice->groups.items[i].count; k++)
            TRY_ALLOC(
                table_files_add(choice->scope, &self->copied, &choice->groups.items[i].items[k]),
                err);
    }
    if (count == 0)
        return OK;
    self->terms = (copy_terms){&choice->deletes, self->kind->deletes_matches ? choice->where : NULL,
                               choice->target_bytes, self->options->dry_run};
    TRY(check_fidelity(&choice->reading.table, &self->copied, self->options->accepts_null_loss,
                       err));
    TRY(parallel_for(choice->scope, count, GROUPS_AT_ONCE, prepare_group, self, err));
    if (self->options->dry_run && !self->kind->deletes_matches)
        return OK;
    return parallel_for(choice->scope, count, GROUPS_AT_ONCE, copy_group, self, err);
}

static status add_files(void *context, snapshot_commit *commit, commit_plan *plan,
                        int64_t data_sequence_number, error *err) {
    rewriter *self = context;
    for (size_t i = 0; i < self->choice.groups.count; i++)
        if (self->copies[i].written.files.count > 0)
            TRY(written_files_plan(&self->copies[i].written, commit, plan, data_sequence_number,
                                   err));
    return OK;
}

static status count_rows(const rewriter *self, rewrite_report *report, error *err) {
    const rewrite_choice *choice = &self->choice;
    bool is_exact = true;
    for (size_t i = 0; i < choice->groups.count; i++) {
        const group_copy *copy = &self->copies[i];
        report->deleted_rows += copy->live_rows - copy->kept_rows;
        report->added_files += (int64_t)copy->written.files.count;
        report->added_bytes += copy->written.bytes;
    }
    for (size_t i = 0; i < choice->dropped.count; i++) {
        size_t deletes = 0;
        TRY(delete_index_find(&choice->deletes, &choice->dropped.items[i], NULL, &deletes, err));
        is_exact &=
            deletes == 0 && !__builtin_add_overflow(report->deleted_rows,
                                                    choice->dropped.items[i].file->record_count,
                                                    &report->deleted_rows);
    }
    report->deleted_rows = is_exact ? report->deleted_rows : ABSENT;
    report->rewritten_files = (int64_t)self->copied.count;
    return OK;
}

static status count_not_owned(const rewrite_choice *choice, const table_files *removed,
                              rewrite_report *report, error *err) {
    const resolved_table *table = &choice->reading.table;
    table_folders folders;
    table_staging staging;
    location usual;
    TRY(table_folders_of(choice->scope, table->reply, &folders, err));
    TRY(staging_of(choice->scope, choice->reading.client, &table->ref, &staging, err));
    TRY(location_join(choice->scope, &table->reply->table_folder, "data", &usual, err));
    for (size_t i = 0; i < removed->count; i++) {
        const location *file = &removed->items[i].where;
        bool owned = staging_holds(&staging, file)
                         ? staging.owned
                         : location_below(&folders.data, file) || location_below(&usual, file);
        if (!owned && report->files_not_owned++ == 0)
            snprintf(report->first_not_owned, sizeof report->first_not_owned, "%s", file->uri);
    }
    return OK;
}

/* Makes the change that a commit would, only to count it. */
static status count_removals(const rewrite_choice *choice, const table_files *removed,
                             removal_report *report, error *err) {
    commit_base base;
    TRY(base_load(choice->scope, choice->reading.client, &choice->reading.table, &base, err));
    snapshot_change change = change_make(choice->scope, &base);
    return change_remove_data(&change, &base, removed, report, err);
}

static status choose(rewriter *self, error *err) {
    rewrite_choice *choice = &self->choice;
    const resolved_table *table = &choice->reading.table;
    commit_base base;
    if (table->ref.snapshot_id != ABSENT || !*table->ref_name)
        return FAIL(err, ERR_INVALID, "commits go to a branch, not to a snapshot");
    TRY(base_load(choice->scope, choice->reading.client, table, &base, err));
    TRY(filter_parse(choice->scope, self->options->where, table->schema, &choice->where, err));
    if (self->kind->deletes_matches && !choice->where)
        return FAIL(err, ERR_INVALID, "the filter is empty; say which rows to delete");
    choice->target_bytes = self->options->target_bytes > 0 ? self->options->target_bytes
                                                           : target_file_bytes(table->metadata);
    TRY(file_reading_list(choice->scope, &choice->reading, table->snapshot, choice->where,
                          &choice->live, err));
    TRY(delete_index_build(choice->scope, table->metadata, &choice->live.all_deletes,
                           &choice->deletes, err));
    return table->snapshot ? self->kind->choose(self->kind->context, self->options, choice, err)
                           : OK;
}

static status plan_change(rewriter *self, file_rewrite *change, rewrite_report *report,
                          error *err) {
    rewrite_choice *choice = &self->choice;
    TRY(choose(self, err));
    TRACE("rewrite", "%s: %zu groups to copy, and %zu files to drop", choice->reading.table.name,
          choice->groups.count, choice->dropped.count);
    TRY(copy_groups(self, err));
    TRY(count_rows(self, report, err));
    table_files removed = self->copied;
    for (size_t i = 0; i < choice->dropped.count; i++)
        TRY_ALLOC(table_files_add(choice->scope, &removed, &choice->dropped.items[i]), err);
    TRY(count_not_owned(choice, &removed, report, err));
    report->has_work = removed.count > 0 || choice->merges_manifests;
    *change = (file_rewrite){.table = &choice->reading.table,
                             .removed = removed,
                             .deleted = self->kind->deletes_matches ? choice->where : NULL,
                             .add_files = report->added_files > 0 ? add_files : NULL,
                             .context = self,
                             .merges_manifests = choice->merges_manifests,
                             .progress = self->options->progress};
    return report->has_work && self->options->dry_run
               ? count_removals(choice, &removed, &report->removed, err)
               : OK;
}

static status run_round(client *from, const table_ref *table, rewriter *self, bool *conflicted,
                        rewrite_report *report, error *err) {
    const rewrite_options *options = self->options;
    TRY(file_reading_open(self->choice.scope, from, table, options->server, options->timeout_ms,
                          false, &self->choice.reading, err));
    file_rewrite change;
    status result = plan_change(self, &change, report, err);
    if (result != OK) {
        error_prefix(err, "%s", self->choice.reading.table.name);
    } else if (report->has_work && !options->dry_run) {
        result = commit_rewrite(from, &change, err);
        report->snapshot_id = change.snapshot_id;
        report->removed = change.report;
        *conflicted = result == ERR_FENCED;
    }
    if (result == OK || result == ERR_UNKNOWN)
        return result;
    file_reading reading = fresh_reading(self);
    for (size_t i = 0; self->copies && i < self->choice.groups.count; i++)
        written_files_discard(&self->copies[i].written, &reading.table.store);
    return result;
}

status rewrite_table(client *from, const table_ref *table, const rewrite_kind *kind,
                     const rewrite_options *options, rewrite_report *report, error *err) {
    for (int round = 1;; round++) {
        SCRATCH(scope);
        rewriter self = {.kind = kind,
                         .options = options,
                         .choice.scope = &scope,
                         .reporting = PTHREAD_MUTEX_INITIALIZER};
        bool conflicted = false;
        *report = (rewrite_report){.snapshot_id = ABSENT, .removed.parent_id = ABSENT};
        status result = run_round(from, table, &self, &conflicted, report, err);
        if (!conflicted || round == MOST_ROUNDS)
            return result;
        TRACE("rewrite", "starting over: %s", err->message);
    }
}
