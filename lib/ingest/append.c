/* An append removes nothing, so no other commit conflicts with it for good, and it needs no
 * validation. But another commit may have brought one of its batches or changed the schema, so each
 * attempt decides anew which batches go in (admit.c). */
#include "ingest/append.h"

#include "ingest/admit.h"
#include "ingest/create.h"
#include "ingest/owned.h"

enum {
    TURN_MOST_FILES = 64 /* reading more footers takes too long to keep other writers waiting */
};

static status list_files(snapshot_commit *commit, append *self, error *err) {
    batch_group *all = &self->batches;
    TRY(batch_group_list(all, commit->table.reply, &commit->table.store, err));
    size_t files = 0, unread = 0;
    int64_t bytes = 0;
    for (size_t i = 0; i < all->count; i++) {
        batch_files *item = &all->items[i];
        bool is_guest = i >= all->count - self->group.guests.count;
        item->refused |= is_guest && item->files.count > TURN_MOST_FILES;
        commit->base.keeps_index |= !item->batch->upload;
        for (size_t k = 0; !item->refused && k < item->files.count; k++) {
            files++;
            unread += !item->inspected;
            bytes += item->sources ? item->sources[k].size : 0;
        }
    }
    snapshot_commit_expect(commit, files, bytes);
    if (unread > TURN_MOST_FILES)
        snapshot_commit_yield(commit);
    return OK;
}

static status plan(snapshot_commit *commit, commit_plan *out, error *err) {
    append *self = commit->context;
    TRY(list_files(commit, self, err));
    if (self->group.kind && !self->gathered) {
        self->gathered = true;
        group_gather(&self->group, &self->batches);
        commit->has_guests = self->group.guests.count > 0;
        TRY(list_files(commit, self, err));
    }
    if (!self->claimed)
        TRY(owned_share_claim(&self->claim, commit->run.client, &self->batches,
                              commit->table.store.due, err));
    self->claimed = true;
    TRY(admit_batches(&commit->base, &self->batches, out, err));
    self->pace.hosts = 0;
    bool asked =
        self->group.kind && pace_is_asked_for(commit->run.catalog, &commit->first_seen.properties);
    if (!self->batches.options->is_stream && !commit->has_guests && !asked)
        return OK;
    return pace_sign(out->change.scope, &self->pace, &commit->base, &out->change.summary, err);
}

static void drop_guests(snapshot_commit *commit) {
    append *self = commit->context;
    group_answer(&self->group, &self->batches, ABSENT);
    commit->added.layout = NULL; /* those manifests name the guests' files */
}

static status create_table(snapshot_commit *commit, bool *exists, error *err) {
    batch_group *all = &((append *)commit->context)->batches;
    TRY(create_table_for(&commit->run, all, err));
    for (size_t i = 0; i < all->count; i++)
        *exists |= !all->items[i].refused;
    return OK;
}

const snapshot_operation append_operation = {
    .name = "append", .plan = plan, .create_table = create_table, .drop_guests = drop_guests};

static status plan_overwrite(snapshot_commit *commit, commit_plan *out, error *err) {
    const commit_options *options = ((append *)commit->context)->batches.options;
    if (options->for_sql && !commit->staging.may_replace)
        return FAIL(err, ERR_DENIED,
                    "SQL may not replace partitions of this table; set sql-replace-partitions = "
                    "true in its [table.NAME] section of the config");
    TRY(plan(commit, out, err));
    return overwrite_partitions(options->overwrite, commit, out, err);
}

const snapshot_operation overwrite_operation = {
    .name = "overwrite", .plan = plan_overwrite, .create_table = create_table};
