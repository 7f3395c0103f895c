/* Enforces W5 (Clean failure) for files handed over. They are deleted only under an exclusive
 * claim, when no unsettled commit of this host names them, and when a fresh load shows neither
 * their batch nor, in any snapshot, one of them.
 *
 * A claim is a lock in the state folder, chosen by the file's name, so it also excludes attempts
 * under another batch id. It does not reach other hosts: a file is handed over to one host. */
#include "write/owned.h"

#include "base/file.h"
#include "write/doomed.h"
#include "write/journal.h"
#include "write/path_index.h"
#include "write/sweep.h"

#include <xxhash.h>

enum {
    CLAIM_LOCKS = 16,
    CLAIM_WAIT_MS = 1000,
    DELETION_TIMEOUT_MS = 20 * 1000
};

static status claim(arena *holder, const client *from, const intakes *all, bool exclusive,
                    deadline due, error *err) {
    bool needed[CLAIM_LOCKS] = {0};
    for (size_t i = 0; i < all->count; i++) {
        const intake *item = &all->items[i];
        for (size_t k = 0; !item->refused && !item->batch->upload && k < item->files.count; k++) {
            const char *uri = item->files.items[k].uri;
            needed[XXH3_64bits(uri, strlen(uri)) % CLAIM_LOCKS] = true;
        }
    }
    for (int i = 0; i < CLAIM_LOCKS; i++) {
        if (!needed[i])
            continue;
        const char *path = text_format(holder, "%s/locks/claim-%d", from->state_dir, i);
        TRY_ALLOC(path, err);
        TRY(file_lock(holder, path, exclusive, due, err));
    }
    return OK;
}

status owned_share_claim(arena *holder, const client *from, const intakes *all, deadline due,
                         error *err) {
    TRY(claim(holder, from, all, false, due, err));
    SCRATCH(scope);
    map doomed = {0};
    TRY(doomed_files(&scope, from->state_dir, &doomed, err));
    for (size_t i = 0; doomed.entries.count > 0 && i < all->count; i++) {
        const intake *item = &all->items[i];
        for (size_t k = 0; !item->refused && k < item->files.count; k++)
            if (map_find(&doomed, slice_of(item->files.items[k].uri)))
                return FAIL(err, ERR_INVALID,
                            "an unanswered request may still delete %s; write it under a new name, "
                            "or wait %d minutes",
                            item->files.items[k].uri, SWEEP_LEASE_MS / 60000);
    }
    return OK;
}

bool owned_by_us(const intakes *all, const intake *item) {
    bool staged = all->staging.owned;
    for (size_t i = 0; staged && i < item->files.count; i++)
        staged = staging_holds(&all->staging, &item->files.items[i]);
    return !item->batch->upload && item->files.count > 0 && (all->options->own || staged);
}

static status search_snapshot(arena *scope, const manifest_source *source, const snapshot *in,
                              map *searched, map *files, error *err) {
    SCRATCH(work);
    manifest_list list;
    TRY(manifest_list_load(&work, source, in, &list, err));
    for (size_t i = 0; i < list.count; i++) {
        if (map_find(searched, slice_of(list.files[i].path)))
            continue;
        const char *path = text_copy(scope, list.files[i].path);
        TRY_ALLOC(path && map_insert(scope, searched, slice_of(path)), err);
        TRY(manifest_find_files(source, &list.files[i], files, err));
    }
    return OK;
}

static status search_table(const resolved_table *table, map *files, error *err) {
    SCRATCH(scope);
    const table_metadata *metadata = table->metadata;
    /* An append holds all the files of its parent. */
    bool *covered = NEW_ARRAY(&scope, bool, metadata->snapshot_count + 1);
    TRY_ALLOC(covered, err);
    for (size_t i = 0; i < metadata->snapshot_count; i++) {
        SCRATCH(work);
        pairs summary;
        TRY(snapshot_summary(&work, &metadata->snapshots[i], &summary, err));
        const snapshot *parent = metadata_snapshot(metadata, metadata->snapshots[i].parent_id);
        if (parent && parent->sequence_number < metadata->snapshots[i].sequence_number &&
            text_equal(pairs_get(&summary, "operation"), "append"))
            covered[parent - metadata->snapshots] = true;
    }
    manifest_source source = {.store = &table->store};
    map searched = {0};
    for (size_t i = 0; i < metadata->snapshot_count; i++)
        if (!covered[i])
            TRY(search_snapshot(&scope, &source, &metadata->snapshots[i], &searched, files, err));
    return OK;
}

static status collect(arena *scope, const resolved_table *table, const intakes *all, map *files,
                      error *err) {
    batch_ledger ledger = {.scope = scope, .table = table->metadata, .branch = table->ref_name};
    for (size_t i = 0; i < all->count; i++) {
        const intake *item = &all->items[i];
        if (!item->accepted || !owned_by_us(all, item))
            continue;
        batch_history history;
        TRY(ledger_find(&ledger, &item->batch->id, &item->identity, &history, err));
        if (history.standing != BATCH_UNSEEN)
            return FAIL(err, ERR_EXISTS, "the batch has been committed since");
        for (size_t k = 0; k < item->files.count; k++)
            TRY_ALLOC(map_insert(scope, files, slice_of(item->files.items[k].uri)), err);
    }
    return OK;
}

status owned_delete(client *from, const table_ref *table, const intakes *all, error *err) {
    SCRATCH(scope);
    TRY(claim(&scope, from, all, true, deadline_in(CLAIM_WAIT_MS), err));
    /* The journal first: a commit that leaves it after this has landed before the load. */
    map unsettled = {0};
    TRY(journal_unsettled_files(&scope, from->state_dir, &unsettled, err));
    resolved_table fresh;
    TRY(resolve_table(&scope, from, table,
                      &(resolve_options){.all_snapshots = true, .allow_missing_ref = true}, &fresh,
                      err));
    fresh.store.due = deadline_in(DELETION_TIMEOUT_MS);
    map files = {0};
    TRY(collect(&scope, &fresh, all, &files, err));
    TRY(search_table(&fresh, &files, err));
    for (size_t i = 0; i < files.entries.count; i++) {
        const map_entry *file = &files.entries.items[i];
        if (file->value || map_find(&unsettled, file->key))
            return FAIL(err, ERR_EXISTS, "another commit has %s", file->key.data);
    }
    return doomed_delete(from->state_dir, &fresh.store, &files, err);
}
