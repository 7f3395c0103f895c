/* Sets up an append of the batches (append.c), runs it, and gives each batch its result. */
#include "ingest/ingest.h"

#include "ingest/append.h"
#include "ingest/owned.h"

#include <stdio.h>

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

/* True if another writer has committed the batch meanwhile. */
static bool wait_for_turn(client *from, const table_ref *table, append *change, batch *batches) {
    const batch_group *all = &change->batches;
    const commit_options *options = all->options;
    group_commit *group = &change->group;
    deadline due = options->limit.at_us ? options->limit : (deadline){INT64_MAX / 2};
    group_prepare(all->scope, group, from, table, options, batches, all->count);
    turn_join(&group->turn, from, table);
    if (group_wait(group, batches, due))
        return true;
    if (group->kind || options->is_stream) {
        change->pace = pace_read(all->scope, from, table);
        turn_sleep(&group->turn, deadline_earlier(change->pace.resume, due));
    }
    return false;
}

static void end_turn(const snapshot_commit *commit, append *change) {
    if (commit->snapshot_id != ABSENT && change->pace.hosts > 0)
        pace_leave_room(&change->pace, commit->run.catalog, &commit->first_seen.properties,
                        commit->exchange_ms);
    if (commit->run.machine.state != COMMIT_UNKNOWN)
        group_answer(&change->group, &change->batches, commit->snapshot_id);
    turn_leave(&change->group.turn);
}

static status run_append(client *from, const table_ref *table, snapshot_commit *commit,
                         batch *batches, error *err) {
    append *change = commit->context;
    batch_group *all = &change->batches;
    if (all->count > COMMIT_MOST_BATCHES)
        return FAIL(err, ERR_LIMIT, "a commit takes at most %d batches", COMMIT_MOST_BATCHES);
    TRY_ALLOC(all->items = NEW_ARRAY(all->scope, batch_files, all->count + GROUP_MOST_BATCHES),
              err);
    for (size_t i = 0; i < all->count; i++) {
        all->items[i].batch = &batches[i];
        /* Free-form ids are found in summaries, and so are old numbered ones. */
        commit->needs_history |= batches[i].id.text != NULL;
    }
    if (wait_for_turn(from, table, change, batches)) {
        commit->snapshot_id = batches->snapshot_id;
        turn_leave(&change->group.turn);
        return OK;
    }
    commit->turn = &change->group.turn;
    status result = snapshot_commit_run(all->scope, from, table, commit, err);
    end_turn(commit, change);
    if (commit->attempt.slot.passed_damage && !*batches->warning)
        snprintf(batches->warning, sizeof batches->warning,
                 "a file of this host's journal is damaged, so the outcome of an earlier commit is "
                 "unknown; run 'icefence recover'");
    if (commit->run.machine.state != COMMIT_FAILED || change->group.in_doubt)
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
    if (!change.group.in_doubt || batches->outcome != BATCH_FAILED)
        return result;
    /* W4 (Unknown is a state): our own failure proves nothing about the leader's commit. */
    batches->failure.code = ERR_UNKNOWN;
    error_advise(&batches->failure, "another writer on this host may yet commit the batch, so keep "
                                    "its files and send it again under the same id");
    *err = batches->failure;
    return ERR_UNKNOWN;
}

status commit_batch(client *from, const table_ref *table, const commit_options *options, batch *one,
                    error *err) {
    TRY(commit_batches(from, table, options, one, 1, err));
    if (one->outcome != BATCH_FAILED)
        return OK;
    *err = one->failure;
    return err->code;
}
