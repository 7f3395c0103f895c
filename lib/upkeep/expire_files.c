/* Deletes files once an expiry has been committed. A file is a candidate if a removed snapshot
 * reached it and no snapshot in the catalog's reply does. Other tables may still need it, so
 * neighbours are searched for before the candidates go to upkeep_delete. */
#include "upkeep/expire_files.h"

#include "base/os.h"
#include "base/parallel.h"
#include "base/trace.h"
#include "commit/staging.h"
#include "upkeep/neighbours.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    STAT_TIMEOUT_MS = 10 * 60 * 1000,
    RETRY_WAIT_MS = 2000,
    NO_NEIGHBOURS_MS = 5 * 60 * 1000 /* how long a process trusts a search that found none */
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
static status find_appended_to(const expiry_plan *plan, bool *appended_to, error *err) {
    const table_metadata *table = plan->table;
    for (size_t i = 0; i < table->snapshot_count; i++) {
        const snapshot *child = plan->drop_snapshot[i] ? NULL : &table->snapshots[i];
        while (child) {
            const snapshot *parent = metadata_snapshot(table, child->parent_id);
            if (!parent || !plan->drop_snapshot[parent - table->snapshots] ||
                appended_to[parent - table->snapshots])
                break;
            SCRATCH(work);
            pairs summary = {0};
            TRY(snapshot_summary(&work, child, &summary, err));
            if (!text_equal(pairs_get(&summary, "operation"), "append"))
                break;
            appended_to[parent - table->snapshots] = true;
            child = parent;
        }
    }
    return OK;
}

/* What is missing of a removed snapshot is already gone, and cannot make a file live. */
static status add_removed(reachable_files *set, const manifest_source *source,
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

static status add_all_removed(reachable_files *dead, const manifest_source *source,
                              const expiry_plan *plan, error *err) {
    bool *appended_to = NEW_ARRAY(dead->scope, bool, plan->table->snapshot_count);
    TRY_ALLOC(appended_to, err);
    TRY(find_appended_to(plan, appended_to, err));
    dead->with_data = true;
    TRY(add_removed(dead, source, plan, appended_to, err));
    dead->with_data = false;
    TRY(add_removed(dead, source, plan, NULL, err));

    /* Of the other files, only statistics go with a snapshot. */
    table_metadata without_log = *plan->table;
    without_log.previous_files.count = 0;
    return reachable_add_metadata(dead, &without_log, err);
}

static status collect(arena *scope, const upkeep *on, const reachable_files *dead,
                      const reachable_files *live, deletion_list *files, expire_report *report,
                      error *err) {
    for (file_role role = FILE_DATA; role <= FILE_OTHER; role++) {
        for (size_t i = 0; i < dead->files[role].entries.count; i++) {
            const char *uri = dead->files[role].entries.items[i].key.data;
            if (reachable_contains(live, uri))
                continue;
            if (!upkeep_owns(on, &(location){.uri = uri})) {
                TRACE("expire", "keeping %s: it is outside the table's folders", uri);
                if (role == FILE_DATA && report->data_files_not_owned++ == 0)
                    snprintf(report->first_not_owned, sizeof report->first_not_owned, "%s", uri);
                continue;
            }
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
} stat_job;

static status stat_file(void *context, size_t index, arena *scope, error *err) {
    (void)scope;
    const stat_job *job = context;
    deletion *dead = &job->files->items[index];
    stored_file found = {0};
    status result = storage_stat(&job->store, &dead->file.where, &found, err);
    dead->file.modified_ms = found.modified_ms;
    dead->file.size = found.size;
    if (result == ERR_NOT_FOUND)
        dead->file.where.uri = NULL;
    return result == ERR_NOT_FOUND ? OK : result;
}

/* The deletion notice needs the data files' times. One that is gone is forgotten, since a new file
 * of its name would not be under the notice. */
static status stat_data_files(const resolved_table *table, deletion_list *files, error *err) {
    SCRATCH(work);
    stat_job job = {table->store, files};
    job.store.due = deadline_in(STAT_TIMEOUT_MS);
    size_t data_count = 0, kept = 0;
    while (data_count < files->count && files->items[data_count].role == FILE_DATA)
        data_count++;
    TRY(parallel_for(&work, data_count, PARALLEL_MOST_THREADS, stat_file, &job, err));
    for (size_t i = 0; i < files->count; i++)
        if (files->items[i].file.where.uri)
            files->items[kept++] = files->items[i];
    files->count = kept;
    return OK;
}

typedef struct {
    table_ref_list in_catalogs;
    reachable_files of_others; /* what the tables found in the metadata folder reach */
    const char *first_other;   /* the metadata file of one of those, or NULL */
} neighbourhood;

static status copy_keys(arena *scope, const map *from, map *to, error *err) {
    for (size_t i = 0; i < from->entries.count; i++)
        TRY_ALLOC(map_insert(scope, to, from->entries.items[i].key), err);
    return OK;
}

static status search_metadata_folder(const upkeep *on, const expiry_plan *plan,
                                     const reachable_files *live, neighbourhood *found,
                                     error *err) {
    SCRATCH(work);
    /* What `live` has read holds no candidate, and need not be read again. */
    reachable_files *theirs = &found->of_others;
    *theirs = (reachable_files){.scope = live->scope, .with_data = live->with_data};
    TRY(copy_keys(live->scope, &live->lists_done, &theirs->lists_done, err));
    TRY(copy_keys(live->scope, &live->manifests_done, &theirs->manifests_done, err));

    table_folders folders;
    folder_listing listing = {0};
    resolved_table now;
    TRY(table_folders_of(&work, on->table.reply, &folders, err));
    TRY(folder_listing_add(&work, &on->table.store, &folders.metadata, &listing, err));
    TRY(upkeep_reload(&work, on, true, &now, err));
    folder_search search = {.listing = &listing,
                            .store = &now.store,
                            .most_bytes = catalog_reply_limit(now.catalog),
                            .table = now.metadata,
                            .metadata_file = now.metadata_file,
                            .earlier = plan->table,
                            .may_have_copies = true};
    TRY(neighbours_in_folders(&search, theirs, err));
    const text_list *named =
        search.possible_copies.count ? &search.possible_copies : &search.other_tables;
    found->first_other = named->count ? named->items[0] : NULL;
    return OK;
}

static bool contains_any(const reachable_files *set, const deletion_list *files) {
    for (size_t i = 0; i < files->count; i++)
        if (reachable_contains(set, files->items[i].file.where.uri))
            return true;
    return false;
}

/* A commit that has just lost to the expiry looks like a copy, until its writer has tried again. */
static status search_folder_patiently(const upkeep *on, const expiry_plan *plan,
                                      const deletion_list *files, const reachable_files *live,
                                      neighbourhood *found, error *err) {
    status result = search_metadata_folder(on, plan, live, found, err);
    if (result != ERR_NOT_FOUND && (result != OK || !contains_any(&found->of_others, files)))
        return result;
    TRACE("expire", "another table or a failed commit needs some of the files; looking again");
    os->sleep_us((int64_t)RETRY_WAIT_MS * 1000);
    return search_metadata_folder(on, plan, live, found, err);
}

/* Expiry may run every few seconds, so it searches less than gc: only the table's namespace, and
 * the metadata folder only if more than manifest lists would go. A copy that has added a snapshot
 * has its own list. Unless data files would go, a recent search that found nothing stands. */
static status find_neighbours(arena *scope, const upkeep *on, const expiry_plan *plan,
                              const deletion_list *files, const reachable_files *live,
                              neighbourhood *found, error *err) {
    if (files->count == 0)
        return OK;
    file_role first = files->items[0].role; /* they are in the order of roles */
    cache *memory = on->client->manifests;
    const char *key = text_format(scope, "no-neighbours %d %s %s", (int)first,
                                  on->table.metadata->uuid, on->table.name);
    TRY_ALLOC(key, err);
    const deadline *trusted = cache_get(memory, slice_of(key), scope);
    if (first != FILE_DATA && trusted && deadline_left_ms(*trusted) > 0)
        return OK;

    TRY(neighbours_in_catalogs(scope, on, SEARCH_NAMESPACE, &found->in_catalogs, err));
    if (first <= FILE_MANIFEST)
        TRY(search_folder_patiently(on, plan, files, live, found, err));
    if (found->first_other || found->in_catalogs.count > 0 ||
        contains_any(&found->of_others, files))
        return OK;
    SCRATCH(contents);
    deadline *until = NEW(&contents, deadline);
    TRY_ALLOC(until, err);
    *until = deadline_in(NO_NEIGHBOURS_MS);
    TRY_ALLOC(cache_put(memory, slice_of(key), &contents, until, scope), err);
    return OK;
}

/* Returns how many were taken off the list. */
static size_t remove_shared(deletion_list *files, const reachable_files *of_others) {
    size_t count = files->count;
    files->count = 0;
    for (size_t i = 0; i < count; i++)
        if (!reachable_contains(of_others, files->items[i].file.where.uri))
            files->items[files->count++] = files->items[i];
    return count - files->count;
}

status expire_files(const upkeep *on, const resolved_table *base, const expiry_plan *plan,
                    const table_metadata *after, expire_report *report, error *err) {
    SCRATCH(scope);
    TRY(check_survivors(plan, after, err));
    manifest_source source = upkeep_source(on, base);
    reachable_files dead = {.scope = &scope};
    TRY(add_all_removed(&dead, &source, plan, err));

    reachable_files live = {.scope = &scope, .with_data = dead.files[FILE_DATA].entries.count > 0};
    resolved_table replied = *base;
    replied.metadata = after;
    TRY(upkeep_add_reachable(&scope, on, &replied, &live, err));
    deletion_list files = {0};
    TRY(collect(&scope, on, &dead, &live, &files, report, err));
    TRY(stat_data_files(&replied, &files, err));
    neighbourhood neighbours = {0};
    TRY(find_neighbours(&scope, on, plan, &files, &live, &neighbours, err));

    size_t shared = remove_shared(&files, &neighbours.of_others);

    status result = upkeep_delete(on, &neighbours.in_catalogs, &live, &files, err);
    for (size_t i = 0; i < files.count; i++)
        *(files.items[i].role == FILE_DATA ? &report->data_files_deleted
                                           : &report->metadata_files_deleted) +=
            files.items[i].deleted;
    if (result == OK && shared > 0)
        return FAIL(err, ERR_EXISTS, "%zu files stay, since %s still reaches them", shared,
                    neighbours.first_other ? neighbours.first_other : "a stored metadata file");
    return result;
}
