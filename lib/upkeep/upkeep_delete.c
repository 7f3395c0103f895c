/* The one place where expire and gc delete. A file goes only if it is in the table's own
 * folders, and a last load of the table and its neighbours shows that nothing reaches it. After
 * any error, nothing more is deleted.
 *
 * A writer could be registering an unreachable data file at this very moment. So data files go
 * only under a deletion notice in the table's properties, and the last load comes after a search
 * for commits in flight. That load must show the notice, or it is stale. */
#include "upkeep/upkeep.h"

#include "base/assert.h"
#include "base/parallel.h"
#include "base/trace.h"
#include "commit/deletion_notice.h"
#include "commit/journal.h"
#include "upkeep/neighbours.h"

enum {
    METADATA_TIMEOUT_MS = 60 * 60 * 1000
};

typedef struct {
    storage store;
    VECTOR(deletion *) files;
} deletion_job;

static status delete_one(void *context, size_t index, arena *scope, error *err) {
    (void)scope;
    deletion_job *job = context;
    deletion *dead = job->files.items[index];
    if (deadline_left_ms(job->store.due) == 0)
        return FAIL(err, ERR_TIMEOUT, "time ran out while deleting; run gc for the rest");
    if (dead->role == FILE_DATA) {
        /* A file written again under its name is newer than the notice, which does not hold it. */
        stored_file now;
        status found = storage_stat(&job->store, &dead->file.where, &now, err);
        if (found != OK)
            return found == ERR_NOT_FOUND ? OK : found;
        if (now.modified_ms > dead->file.modified_ms || now.size != dead->file.size) {
            TRACE("upkeep", "keeping %s: it was written again", dead->file.where.uri);
            return OK;
        }
    }
    TRACE("upkeep", "deleting %s", dead->file.where.uri);
    TRY(storage_delete(&job->store, &dead->file.where, err));
    dead->deleted = true;
    return OK;
}

/* Data files go one by one, each straight after its check. The others need none, and go in batches.
 */
static status delete_all(deletion_job *job, file_role role, error *err) {
    SCRATCH(work);
    size_t count = job->files.count;
    if (role == FILE_DATA || count == 0 || job->files.items[0]->file.where.store == STORE_FILE)
        return parallel_for(&work, count, PARALLEL_MOST_THREADS, delete_one, job, err);
    location *files = NEW_ARRAY(&work, location, count);
    bool *deleted = NEW_ARRAY(&work, bool, count);
    TRY_ALLOC(files && deleted, err);
    for (size_t i = 0; i < count; i++) {
        files[i] = job->files.items[i]->file.where;
        TRACE("upkeep", "deleting %s", files[i].uri);
    }
    status result = storage_delete_many(&job->store, files, count, deleted, err);
    for (size_t i = 0; i < count; i++)
        job->files.items[i]->deleted = deleted[i];
    if (result == ERR_TIMEOUT)
        error_prefix(err, "time ran out while deleting; run gc for the rest");
    return result;
}

typedef struct {
    const upkeep *on;
    const table_ref_list *neighbours;
    reachable_files *live;
    deletion_list *files;
    bool began_deleting;
} deletion_run;

/* NULL if nothing speaks for the file. */
static const char *reason_to_keep(const deletion_run *run, const map *in_flight,
                                  const map *names_in_use, const location *file) {
    if (!upkeep_owns(run->on, file))
        return "it is outside the table's folders";
    if (reachable_contains(run->live, file->uri))
        return "it is reachable after all";
    if (map_find(in_flight, slice_of(file->uri)))
        return "a commit in flight names it";
    return map_find(names_in_use, file_name_of(file)) ? "a live file has the same name" : NULL;
}

static status delete_unreachable(deletion_run *run, const map *in_flight,
                                 const deletion_notice *notice, error *err) {
    SCRATCH(work);
    resolved_table now;
    map names_in_use = {0};
    TRY(upkeep_reload(&work, run->on, true, &now, err));
    if (notice && !pairs_get(&now.metadata->properties, notice->key))
        return FAIL(
            err, ERR_UNAVAILABLE,
            "the catalog's reply lacks the deletion notice that it has just accepted, so it "
            "may lack other commits too; nothing was deleted");
    TRY(upkeep_add_reachable(&work, run->on, &now, run->live, err));
    TRY(neighbours_add_reachable(run->on, run->neighbours, run->live, err));
    TRY(upkeep_names_in_use(&work, run->on, run->live, NULL, &names_in_use, err));
    run->began_deleting = true;
    for (file_role role = FILE_DATA; role <= FILE_OTHER; role++) {
        deletion_job job = {.store = now.store};
        job.store.due = notice ? notice->due : deadline_in(METADATA_TIMEOUT_MS);
        for (size_t i = 0; i < run->files->count; i++) {
            deletion *next = &run->files->items[i];
            if (next->role != role)
                continue;
            const char *reason = reason_to_keep(run, in_flight, &names_in_use, &next->file.where);
            if (reason) {
                TRACE("upkeep", "keeping %s: %s", next->file.where.uri, reason);
                continue;
            }
            ASSERT(role != FILE_DATA || (notice && run->live->with_data));
            deletion **slot = VECTOR_PUSH(&work, &job.files);
            TRY_ALLOC(slot, err);
            *slot = next;
        }
        TRY(delete_all(&job, role, err));
    }
    return OK;
}

static status delete_under_notice(deletion_run *run, const resolved_table *table,
                                  const deletion_notice *notice, error *err) {
    SCRATCH(work);
    const upkeep *on = run->on;
    const deletion_list *files = run->files;
    map known = {0}, in_flight = {0};
    const map *manifests = &run->live->files[FILE_MANIFEST];
    for (size_t i = 0; i < manifests->entries.count; i++)
        TRY_ALLOC(map_insert(&work, &known, manifests->entries.items[i].key), err);
    for (size_t i = 0; i < files->count; i++)
        if (files->items[i].role == FILE_MANIFEST)
            TRY_ALLOC(map_insert(&work, &known, slice_of(files->items[i].file.where.uri)), err);
    TRY(notice_files_in_flight(&work, on->client, table, &known, &in_flight, err));
    return delete_unreachable(run, &in_flight, notice, err);
}

status upkeep_delete(const upkeep *on, const table_ref_list *neighbours, reachable_files *live,
                     deletion_list *files, error *err) {
    SCRATCH(work);
    ASSERT(!live->skips_unreadable && !live->only);
    deletion_run run = {on, neighbours, live, files, false};
    int64_t newest_data_ms = INT64_MIN;
    for (size_t i = 0; i < files->count; i++)
        if (files->items[i].role == FILE_DATA && files->items[i].file.modified_ms > newest_data_ms)
            newest_data_ms = files->items[i].file.modified_ms;
    if (newest_data_ms == INT64_MIN) {
        map unsettled = {0};
        TRY(journal_unsettled_files(&work, on->client->state_dir, &unsettled, err));
        return files->count ? delete_unreachable(&run, &unsettled, NULL, err) : OK;
    }
    if (!live->with_data)
        return FAIL(err, ERR_INVALID, "data files cannot be deleted without reading manifests");

    resolved_table table;
    deletion_notice notice;
    TRY(upkeep_reload(&work, on, false, &table, err));
    TRY(notice_post(&work, on->client, &table, newest_data_ms, &notice, err));
    table.store.due = notice.due;
    status result = delete_under_notice(&run, &table, &notice, err);
    /* An unanswered deletion may still take effect, so the notice is left to run out. */
    if (result != OK && run.began_deleting && table.reply->table_folder.store != STORE_FILE)
        return result;
    error later;
    status ended = notice_withdraw(&table, &notice, result == OK ? err : &later);
    return result == OK ? ended : result;
}
