/* The one place where upkeep deletes. A file goes only if it is in the table's own folders, and a
 * load made after the search for commits in flight shows that nothing reaches it. Data files go
 * under a deletion notice (see deletion_notice.h). After any error, nothing more is deleted. */
#include "write/upkeep.h"

#include "base/parallel.h"
#include "write/deletion_notice.h"
#include "write/journal.h"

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
        if (now.modified_ms > dead->file.modified_ms || now.size != dead->file.size)
            return OK;
    }
    TRY(storage_delete(&job->store, &dead->file.where, err));
    dead->deleted = true;
    return OK;
}

static status delete_unreached(const upkeep *on, reachable_files *live, const map *in_flight,
                               const deletion_notice *notice, deletion_list *files, error *err) {
    SCRATCH(work);
    resolved_table now;
    map names_in_use = {0};
    TRY(upkeep_reload(&work, on, true, &now, err));
    TRY(upkeep_add_reachable(&work, on, &now, live, err));
    TRY(upkeep_names_in_use(&work, on, live, NULL, &names_in_use, err));
    for (file_role role = FILE_DATA; role <= FILE_OTHER; role++) {
        deletion_job job = {.store = now.store};
        job.store.due = notice ? notice->due : deadline_in(METADATA_TIMEOUT_MS);
        for (size_t i = 0; i < files->count; i++) {
            const location *where = &files->items[i].file.where;
            if (files->items[i].role != role || !upkeep_owns(on, where) ||
                reachable_contains(live, where->uri) || map_find(in_flight, slice_of(where->uri)) ||
                map_find(&names_in_use, file_name_of(where)))
                continue;
            deletion **slot = VECTOR_PUSH(&work, &job.files);
            TRY_ALLOC(slot, err);
            *slot = &files->items[i];
        }
        TRY(parallel_for(&work, job.files.count, PARALLEL_MOST_THREADS, delete_one, &job, err));
    }
    return OK;
}

static status delete_under_notice(const upkeep *on, const resolved_table *table,
                                  reachable_files *live, const deletion_notice *notice,
                                  deletion_list *files, error *err) {
    SCRATCH(work);
    map known = {0}, in_flight = {0};
    const map *manifests = &live->files[FILE_MANIFEST];
    for (size_t i = 0; i < manifests->entries.count; i++)
        TRY_ALLOC(map_insert(&work, &known, manifests->entries.items[i].key), err);
    for (size_t i = 0; i < files->count; i++)
        if (files->items[i].role == FILE_MANIFEST)
            TRY_ALLOC(map_insert(&work, &known, slice_of(files->items[i].file.where.uri)), err);
    TRY(notice_files_in_flight(&work, on->client, table, &known, &in_flight, err));
    return delete_unreached(on, live, &in_flight, notice, files, err);
}

status upkeep_delete(const upkeep *on, reachable_files *live, deletion_list *files, error *err) {
    SCRATCH(work);
    int64_t newest_data_ms = INT64_MIN;
    for (size_t i = 0; i < files->count; i++)
        if (files->items[i].role == FILE_DATA && files->items[i].file.modified_ms > newest_data_ms)
            newest_data_ms = files->items[i].file.modified_ms;
    if (newest_data_ms == INT64_MIN) {
        map unsettled = {0};
        TRY(journal_unsettled_files(&work, on->client->state_dir, &unsettled, err));
        return files->count ? delete_unreached(on, live, &unsettled, NULL, files, err) : OK;
    }
    if (!live->with_data)
        return FAIL(err, ERR_INVALID, "data files cannot be deleted without reading manifests");

    resolved_table table;
    deletion_notice notice;
    TRY(upkeep_reload(&work, on, false, &table, err));
    TRY(notice_post(&work, on->client, &table, newest_data_ms, &notice, err));
    table.store.due = notice.due;
    status result = delete_under_notice(on, &table, live, &notice, files, err);
    /* An unanswered deletion may still take effect, so the notice is left to run out. */
    if (result != OK && table.reply->table_folder.store != STORE_FILE)
        return result;
    error later;
    status ended = notice_withdraw(&table, &notice, result == OK ? err : &later);
    return result == OK ? ended : result;
}
