/* Sets up an append of the batches (append.c), runs it, and gives each batch its result. */
#include "ingest/ingest.h"

#include "ingest/append.h"
#include "ingest/owned.h"

const char *batch_outcome_name(batch_outcome outcome) {
    static const char *const names[] = {"failed", "committed", "already_committed", "empty"};
    return names[outcome];
}

static void dispose_of_owned(const snapshot_commit *commit, append *change, error *err) {
    const batch_group *all = &change->batches;
    bool any = false;
    for (size_t i = 0; i < all->count; i++)
        any |= all->items[i].accepted && owned_by_us(all, &all->items[i]);
    if (!any || !commit->run.machine.catalog_refused)
        return;
    error reason;
    arena_free(&change->claim);
    if (owned_delete(commit->run.client, &commit->run.table, commit->first_seen.uuid, all,
                     &reason) == OK)
        error_advise(err, "the files that were handed over have been deleted");
    else
        error_advise(err, "the files that were handed over are kept (%.300s)", reason.message);
}

static status run_append(client *from, const table_ref *table, snapshot_commit *commit,
                         batch *batches, error *err) {
    append *change = commit->context;
    batch_group *all = &change->batches;
    if (all->count > COMMIT_MOST_BATCHES)
        return FAIL(err, ERR_LIMIT, "a commit takes at most %d batches", COMMIT_MOST_BATCHES);
    TRY_ALLOC(all->items = NEW_ARRAY(all->scope, batch_files, all->count + 1), err);
    for (size_t i = 0; i < all->count; i++) {
        all->items[i].batch = &batches[i];
        /* Free-form ids are found in summaries, and so are old numbered ones. */
        commit->needs_history |= batches[i].id.text != NULL;
    }
    status result = snapshot_commit_run(all->scope, from, table, commit, err);
    if (commit->run.machine.state != COMMIT_FAILED)
        return result;
    dispose_of_owned(commit, change, err);
    if (commit->created)
        error_advise(err, "the table was created, without these rows");
    return result;
}

static void fail_batch(batch *each) {
    each->outcome = BATCH_FAILED;
    each->snapshot_id = ABSENT;
    each->file_count = each->row_count = 0;
    *each->warning = '\0';
}

status commit_batches(client *from, const table_ref *table, const commit_options *options,
                      batch *batches, size_t count, error *err) {
    SCRATCH(scope);
    append change = {.batches = {.scope = &scope, .options = options, .count = count}};
    snapshot_commit commit = {.operation =
                                  options->overwrite ? &overwrite_operation : &append_operation,
                              .needs_history = options->overwrite,
                              .context = &change,
                              .may_create = options->create,
                              .for_sql = options->for_sql,
                              .patient = options->patient,
                              .limit = options->limit,
                              .progress = options->progress};
    change.batches.staging = &commit.staging;
    const char *name = table_ref_text(&scope, table);
    status result = run_append(from, table, &commit, batches, err);
    arena_free(&change.claim);
    if (result != OK && name && !commit.run.error_names_table)
        error_prefix(err, "%s", name);
    for (size_t i = 0; i < count; i++) {
        batch *each = &batches[i];
        bool refused = change.batches.items && change.batches.items[i].refused;
        if (refused && name)
            error_prefix(&each->failure, "%s", name);
        else if (!refused && result != OK)
            each->failure = *err;
        if (refused || result != OK)
            fail_batch(each);
        else if (each->outcome == BATCH_COMMITTED)
            each->snapshot_id = commit.snapshot_id;
    }
    return result;
}

status commit_batch(client *from, const table_ref *table, const commit_options *options, batch *one,
                    error *err) {
    TRY(commit_batches(from, table, options, one, 1, err));
    if (one->outcome != BATCH_FAILED)
        return OK;
    *err = one->failure;
    return err->code;
}
