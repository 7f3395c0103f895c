/* A file is dead if a removed snapshot reached it and no snapshot in the commit's reply does. */
#include "write/expire_files.h"

#include "base/parallel.h"

#include <inttypes.h>

enum {
    STAT_TIMEOUT_MS = 10 * 60 * 1000
};

typedef VECTOR(snapshot) snapshot_list;

/* A catalog that trims its reply would make live files look dead. */
static status check_survivors(const expiry_plan *plan, const table_metadata *after, error *err) {
    for (size_t i = 0; i < plan->table->snapshot_count; i++) {
        int64_t id = plan->table->snapshots[i].id;
        if (!plan->drop_snapshot[i] && !metadata_snapshot(after, id))
            return FAIL(err, ERR_CONFLICT,
                        "the catalog's reply also lacks snapshot %" PRId64 ", which was to stay",
                        id);
    }
    return OK;
}

/* An append keeps all its parent's data files. So a removed snapshot that leads by appends to a
 * kept one loses none, and a table that only grows needs no manifest read. Were a summary to lie,
 * files would be left for gc, never lost. */
static status find_outlived(const expiry_plan *plan, bool *outlived, error *err) {
    const table_metadata *table = plan->table;
    for (size_t i = 0; i < table->snapshot_count; i++) {
        const snapshot *child = plan->drop_snapshot[i] ? NULL : &table->snapshots[i];
        while (child) {
            const snapshot *parent = metadata_snapshot(table, child->parent_id);
            if (!parent || !plan->drop_snapshot[parent - table->snapshots] ||
                outlived[parent - table->snapshots])
                break;
            SCRATCH(work);
            pairs summary = {0};
            TRY(snapshot_summary(&work, child, &summary, err));
            if (!text_equal(pairs_get(&summary, "operation"), "append"))
                break;
            outlived[parent - table->snapshots] = true;
            child = parent;
        }
    }
    return OK;
}

/* What is missing of a removed snapshot is already gone, and cannot make a file live. */
static status reach_removed(reachable_files *set, const manifest_source *source,
                            const expiry_plan *plan, const bool *leave_out, error *err) {
    SCRATCH(work);
    snapshot_list removed = {0};
    for (size_t i = 0; i < plan->table->snapshot_count; i++) {
        if (!plan->drop_snapshot[i] || (leave_out && leave_out[i]))
            continue;
        snapshot *slot = VECTOR_PUSH(&work, &removed);
        TRY_ALLOC(slot, err);
        *slot = plan->table->snapshots[i];
    }
    status result = reachable_add_snapshots(set, source, removed.items, removed.count, err);
    return result == ERR_NOT_FOUND ? OK : result;
}

static status reach_all_removed(reachable_files *dead, const manifest_source *source,
                                const expiry_plan *plan, error *err) {
    bool *outlived = NEW_ARRAY(dead->scope, bool, plan->table->snapshot_count);
    TRY_ALLOC(outlived, err);
    TRY(find_outlived(plan, outlived, err));
    dead->with_data = true;
    TRY(reach_removed(dead, source, plan, outlived, err));
    dead->with_data = false;
    TRY(reach_removed(dead, source, plan, NULL, err));

    /* Of the other files, only statistics go with a snapshot. */
    table_metadata without_log = *plan->table;
    without_log.previous_files.count = 0;
    return reachable_add_metadata(dead, &without_log, err);
}

static status collect(arena *scope, const upkeep *on, const reachable_files *dead,
                      const reachable_files *live, deletion_list *files, error *err) {
    for (file_role role = FILE_DATA; role <= FILE_OTHER; role++) {
        for (size_t i = 0; i < dead->files[role].entries.count; i++) {
            const char *uri = dead->files[role].entries.items[i].key.data;
            if (reachable_contains(live, uri) || !upkeep_owns(on, &(location){.uri = uri}))
                continue;
            deletion *file = VECTOR_PUSH(scope, files);
            TRY_ALLOC(file, err);
            file->role = role;
            TRY(location_parse(scope, uri, &file->file.where, err));
        }
    }
    return OK;
}

typedef struct {
    storage store;
    deletion_list *files;
} dating;

static status date_file(void *context, size_t index, arena *scope, error *err) {
    (void)scope;
    const dating *job = context;
    deletion *dead = &job->files->items[index];
    stored_file found = {0};
    status result = storage_stat(&job->store, &dead->file.where, &found, err);
    dead->file.modified_ms = found.modified_ms;
    dead->file.size = found.size;
    if (result == ERR_NOT_FOUND)
        dead->file.where.uri = NULL;
    return result == ERR_NOT_FOUND ? OK : result;
}

/* The sweep notice needs the data files' times. One that is gone is forgotten, since a new file of
 * its name would not be under the notice. */
static status date_data_files(const resolved_table *table, deletion_list *files, error *err) {
    SCRATCH(work);
    dating job = {table->store, files};
    job.store.due = deadline_in(STAT_TIMEOUT_MS);
    size_t data_count = 0, kept = 0;
    while (data_count < files->count && files->items[data_count].role == FILE_DATA)
        data_count++;
    TRY(parallel_for(&work, data_count, PARALLEL_MOST_THREADS, date_file, &job, err));
    for (size_t i = 0; i < files->count; i++)
        if (files->items[i].file.where.uri)
            files->items[kept++] = files->items[i];
    files->count = kept;
    return OK;
}

status expire_files(const upkeep *on, const resolved_table *base, const expiry_plan *plan,
                    const table_metadata *after, expire_report *report, error *err) {
    SCRATCH(scope);
    TRY(check_survivors(plan, after, err));
    manifest_source source = upkeep_source(on, base);
    reachable_files dead = {.scope = &scope};
    TRY(reach_all_removed(&dead, &source, plan, err));

    reachable_files live = {.scope = &scope, .with_data = dead.files[FILE_DATA].entries.count > 0};
    resolved_table replied = *base;
    replied.metadata = after;
    TRY(upkeep_add_reachable(&scope, on, &replied, &live, err));
    deletion_list files = {0};
    TRY(collect(&scope, on, &dead, &live, &files, err));
    TRY(date_data_files(&replied, &files, err));

    status result = upkeep_delete(on, &live, &files, err);
    for (size_t i = 0; i < files.count; i++)
        *(files.items[i].role == FILE_DATA ? &report->data_files_deleted
                                           : &report->metadata_files_deleted) +=
            files.items[i].deleted;
    return result;
}
