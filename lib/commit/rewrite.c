/* The files of a replace keep the sequence number of the snapshot that was read. Equality deletes
 * that came later then apply to them, so a compaction can run beside a stream of upserts. Those of
 * a delete are new rows to every reader, and get the commit's own number. */
#include "commit/rewrite.h"

#include "clickhouse/faults.h"
#include "plan/delete_index.h"
#include "plan/prune.h"
#include "rest/features.h"

typedef struct {
    file_rewrite *rewrite;
    read_set read;
} rewrite_commit;

static bool has_delete_files(const manifest_list *list) {
    for (const manifest_file *row = list->files; row != list->files + list->count; row++)
        if (row->content == MANIFEST_DELETES && (row->added_files != 0 || row->existing_files != 0))
            return true;
    return false;
}

/* No position delete can name a new file, and one that inherits the commit's sequence number is
 * newer than every equality delete. */
static status mark_for_added(const snapshot_change *change, const delete_index *index, bool *needed,
                             error *err) {
    SCRATCH(work);
    bool *applies = NEW_ARRAY(&work, bool, index->deletes.count + 1);
    TRY_ALLOC(applies, err);
    for (size_t i = 0; i < change->added.count; i++) {
        const file_group *group = &change->added.items[i];
        for (size_t k = 0; k < group->entries.count; k++) {
            const manifest_entry *entry = &group->entries.items[k];
            table_file file = {.entry = entry, .file = &entry->file, .spec = group->spec};
            if (entry->sequence_number != ABSENT)
                TRY(delete_index_find(index, &file, applies, NULL, err));
        }
    }
    for (size_t i = 0; i < index->deletes.count; i++)
        needed[i] |=
            applies[i] && index->deletes.items[i].file->content == CONTENT_EQUALITY_DELETES;
    return OK;
}

static status remove_unneeded_deletes(snapshot_change *change, const commit_base *base,
                                      const table_files *removed, int64_t *count, error *err) {
    SCRATCH(work);
    live_files live;
    delete_index index;
    map gone = {0};
    TRY(live_files_load(&work, &base->source, base->metadata, base->parent, NULL, MANIFEST_NO_STATS,
                        &live, err));
    TRY(delete_index_build(&work, base->metadata, &live.all_deletes, &index, err));
    bool *needed = NEW_ARRAY(&work, bool, live.all_deletes.count + 1);
    TRY_ALLOC(needed, err);
    for (size_t i = 0; i < removed->count; i++)
        TRY_ALLOC(map_insert(&work, &gone, slice_of(removed->items[i].where.uri)), err);
    for (size_t i = 0; i < live.files.count; i++)
        if (!map_find(&gone, slice_of(live.files.items[i].where.uri)))
            TRY(delete_index_find(&index, &live.files.items[i], needed, NULL, err));
    TRY(mark_for_added(change, &index, needed, err));
    for (size_t i = 0; i < live.all_deletes.count; i++) {
        if (needed[i])
            continue;
        TRY(change_remove_file(change, live.all_deletes.items[i].file, err));
        ++*count;
    }
    return OK;
}

status change_remove_data(snapshot_change *change, const commit_base *base,
                          const table_files *files, removal_report *report, error *err) {
    bool can_undo = base->parent && !catalog_has_trait(base->table->catalog, TRAIT_HEAD_ONLY);
    *report = (removal_report){.parent_id = can_undo ? base->parent->id : ABSENT,
                               .data_files = (int64_t)files->count};
    for (size_t i = 0; i < files->count; i++) {
        const data_file *file = files->items[i].file;
        TRY(change_remove_file(change, file, err));
        if (__builtin_add_overflow(report->records, file->record_count, &report->records) ||
            __builtin_add_overflow(report->bytes, file->size, &report->bytes))
            return FAIL(err, ERR_LIMIT, "the files claim more rows than a table can hold");
    }
    return has_delete_files(&base->manifests)
               ? remove_unneeded_deletes(change, base, files, &report->delete_files, err)
               : OK;
}

static status adds_deleted_rows(const void *context, const table_file *file, bool *out,
                                error *err) {
    (void)err;
    const file_rewrite *rewrite = context;
    *out = file->entry->status == ENTRY_ADDED && file->file->content == CONTENT_DATA &&
           (statistics_may_be_stale(rewrite->table->metadata) ||
            file_may_match(rewrite->deleted, file->spec, file->file));
    return OK;
}

static status plan(snapshot_commit *commit, commit_plan *out, error *err) {
    rewrite_commit *self = commit->context;
    file_rewrite *rewrite = self->rewrite;
    if (!text_equal(commit->base.metadata->uuid, rewrite->table->metadata->uuid) ||
        !commit->table.snapshot)
        return FAIL(err, ERR_FENCED, "the table or its branch was dropped after it was read");
    /* The first commit after an upgrade to v3 gives every row an id, which the new files lack. */
    const snapshot *read = rewrite->table->snapshot;
    if (rewrite->add_files && read->first_row_id == ABSENT &&
        commit->base.parent->first_row_id != ABSENT)
        return FAIL(err, ERR_FENCED,
                    "its rows have been given ids since they were read; nothing was changed, so "
                    "run this again");
    if (rewrite->add_files)
        TRY(rewrite->add_files(rewrite->context, commit, out, self->read.sequence_number, err));
    snapshot_commit_expect(commit, rewrite->removed.count + out->registered.count, 0);
    out->read = &self->read;
    out->needed_without_files = out->change.merges_manifests = rewrite->merges_manifests;
    return change_remove_data(&out->change, &commit->base, &rewrite->removed, &rewrite->report,
                              err);
}

status commit_rewrite(client *from, file_rewrite *rewrite, error *err) {
    SCRATCH(scope);
    const snapshot *read = rewrite->table->snapshot;
    rewrite_commit self = {rewrite,
                           {.snapshot_id = read->id,
                            .files = rewrite->removed,
                            .sequence_number = rewrite->deleted ? ABSENT : read->sequence_number,
                            .overlaps = rewrite->deleted ? adds_deleted_rows : NULL,
                            .context = rewrite}};
    /* The specification calls a delete that also adds files an overwrite. */
    snapshot_operation operation = {.name = !rewrite->deleted    ? "replace"
                                            : rewrite->add_files ? "overwrite"
                                                                 : "delete",
                                    .plan = plan};
    snapshot_commit commit = {.operation = &operation,
                              .context = &self,
                              .needs_history = true,
                              .patient = true,
                              .progress = rewrite->progress};
    status result = snapshot_commit_run(&scope, from, &rewrite->table->ref, &commit, err);
    rewrite->snapshot_id = commit.snapshot_id;
    if (result != OK && !commit.run.error_names_table)
        error_prefix(err, "%s", rewrite->table->name);
    return result;
}
