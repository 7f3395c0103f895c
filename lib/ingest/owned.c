/* Enforces W5 (Clean failure) for files handed over. They are deleted only under an exclusive
 * claim, when no unsettled commit of this host names them, and when a fresh load shows neither
 * their batch nor, in any snapshot, one of them.
 *
 * A claim is a lock in the state folder, chosen by the file's name, so it also excludes attempts
 * under another batch id. It does not reach other hosts: a file is handed over to one host. */
#include "ingest/owned.h"

#include "base/file.h"
#include "commit/deletion_notice.h"
#include "commit/journal.h"
#include "ingest/pending_deletions.h"
#include "rest/features.h"
#include "table/reachable.h"

#include <xxhash.h>

enum {
    CLAIM_LOCKS = 16,
    CLAIM_WAIT_MS = 1000,
    DELETION_TIMEOUT_MS = 20 * 1000
};

static status claim(arena *holder, const client *from, const batch_group *all, bool exclusive,
                    deadline due, error *err) {
    bool needed[CLAIM_LOCKS] = {0};
    for (size_t i = 0; i < all->count; i++) {
        const batch_files *item = &all->items[i];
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

status owned_share_claim(arena *holder, const client *from, const batch_group *all, deadline due,
                         error *err) {
    TRY(claim(holder, from, all, false, due, err));
    SCRATCH(scope);
    map pending = {0};
    TRY(pending_deletions_list(&scope, from->state_dir, &pending, err));
    for (size_t i = 0; pending.entries.count > 0 && i < all->count; i++) {
        const batch_files *item = &all->items[i];
        for (size_t k = 0; !item->refused && k < item->files.count; k++)
            if (map_find(&pending, slice_of(item->files.items[k].uri)))
                return FAIL(err, ERR_INVALID,
                            "an unanswered request may still delete %s; write it under a new name, "
                            "or wait %d minutes",
                            item->files.items[k].uri, NOTICE_LEASE_MS / 60000);
    }
    return OK;
}

bool owned_by_us(const batch_group *all, const batch_files *item) {
    bool staged = all->staging->owned;
    for (size_t i = 0; staged && i < item->files.count; i++)
        staged = staging_holds(all->staging, &item->files.items[i]);
    return !item->batch->upload && item->files.count > 0 && (all->options->own || staged);
}

static status collect(arena *scope, const resolved_table *table, const batch_group *all, map *files,
                      error *err) {
    batch_ledger ledger = {.scope = scope, .table = table->metadata, .branch = table->ref_name};
    for (size_t i = 0; i < all->count; i++) {
        const batch_files *item = &all->items[i];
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

status owned_delete(client *from, const table_ref *table, const char *table_uuid,
                    const batch_group *all, error *err) {
    SCRATCH(scope);
    TRY(claim(&scope, from, all, true, deadline_in(CLAIM_WAIT_MS), err));
    /* The journal first: a commit that leaves it after this has landed before the load. */
    map unsettled = {0};
    TRY(journal_unsettled_files(&scope, from->state_dir, &unsettled, err));
    resolved_table fresh;
    TRY(resolve_table(&scope, from, table,
                      &(resolve_options){.all_snapshots = true, .allow_missing_ref = true}, &fresh,
                      err));
    if (!text_equal(fresh.metadata->uuid, table_uuid))
        return FAIL(err, ERR_FENCED, "another table has taken its name");
    TRY(catalog_require(fresh.catalog, FEATURE_DELETING_FILES, err));
    fresh.store.due = deadline_in(DELETION_TIMEOUT_MS);
    map files = {0};
    TRY(collect(&scope, &fresh, all, &files, err));
    reachable_files live = {.scope = &scope,
                            .with_data = true,
                            .only = &files,
                            .spelled_as = &fresh.reply->table_folder,
                            .step_ms = DELETION_TIMEOUT_MS};
    TRY(reachable_add_table(&live, &(manifest_source){.store = &fresh.store}, fresh.metadata, err));
    for (size_t i = 0; i < files.entries.count; i++) {
        const map_entry *file = &files.entries.items[i];
        if (reachable_contains(&live, file->key.data) || map_find(&unsettled, file->key))
            return FAIL(err, ERR_EXISTS, "another commit has %s", file->key.data);
    }
    return pending_deletions_send(from->state_dir, &fresh.store, &files, err);
}
