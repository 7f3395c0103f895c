/* One pass of orphan collection. A file is deleted only if it is older than the grace period, and
 * every pass for at least that long has found it unreachable and unchanged.
 *
 * The folders are listed before the load that judges them, so a file that is committed in between
 * is seen as live. */
#include "upkeep/gc.h"

#include "base/os.h"
#include "base/trace.h"
#include "commit/journal.h"
#include "commit/staging.h"
#include "upkeep/gc_record.h"
#include "upkeep/neighbours.h"

#include <stdlib.h>

typedef struct {
    arena *scope;
    upkeep on;
    gc_report *report;
    int64_t began_ms;
    folder_listing listing;
    folder_listing staged; /* the table's staging prefixes if they are not owned; only reported */
    table_ref_list neighbours;
    reachable_files live;
    map names_in_use;
    map unsettled;
} pass;

/* Anyone who can set write.data.path could aim gc at any allowed folder, so the config must agree.
 */
static bool may_collect(const upkeep *on, const location *folder) {
    return location_below(&on->table.reply->table_folder, folder) ||
           folders_contain(&on->owned_staging, folder) ||
           pairs_bool(catalog_settings(on->table.catalog), "gc.outside-folders", false);
}

static status list_folders(pass *run, const resolved_table *table, error *err) {
    for (size_t i = 0; i < run->on.folders.count; i++) {
        const location *folder = &run->on.folders.items[i];
        if (may_collect(&run->on, folder))
            TRY(folder_listing_add(run->scope, &table->store, folder, &run->listing, err));
        else
            TRY_ALLOC(text_list_add(run->scope, &run->report->folders_skipped,
                                    text_copy(run->scope, folder->uri)),
                      err);
    }
    run->report->files_listed = run->listing.files.count;
    return OK;
}

/* Nothing is deleted there, so the pass goes on if a prefix cannot be listed. */
static status list_unowned_staging(pass *run, const resolved_table *table, error *err) {
    table_staging staging;
    TRY(staging_of(run->scope, run->on.client, &table->ref, &staging, err));
    for (size_t i = 0; !staging.owned && i < staging.prefixes.count; i++)
        if (folder_listing_add(run->scope, &table->store, &staging.prefixes.items[i], &run->staged,
                               err) != OK)
            run->report->staging_unlisted = *err;
    return OK;
}

static status report_kept(pass *run, const char *uri, kept_reason reason, error *err) {
    if (run->report->kept.count == GC_MOST_ORPHANS)
        return OK;
    kept_file *slot = VECTOR_PUSH(run->scope, &run->report->kept);
    TRY_ALLOC(slot, err);
    *slot = (kept_file){uri, reason};
    return OK;
}

static status search_folders(pass *run, const resolved_table *now, bool may_have_copies,
                             error *err) {
    folder_search search = {.listing = &run->listing,
                            .store = &now->store,
                            .most_bytes = catalog_reply_limit(now->catalog),
                            .table = now->metadata,
                            .metadata_file = now->metadata_file,
                            .earlier = run->on.table.metadata,
                            .may_have_copies = may_have_copies};
    TRY(neighbours_in_folders(&search, &run->live, err));
    for (size_t i = 0; i < search.other_tables.count; i++)
        TRY(report_kept(run, search.other_tables.items[i], KEPT_OTHER_TABLE, err));
    for (size_t i = 0; i < search.possible_copies.count; i++)
        TRY(report_kept(run, search.possible_copies.items[i], KEPT_POSSIBLE_COPY, err));
    return OK;
}

static status find_live_files(pass *run, const gc_options *options, error *err) {
    const upkeep *on = &run->on;
    resolved_table table = on->table;
    TRY(upkeep_add_reachable(run->scope, on, &table, &run->live, err));
    TRY(neighbours_in_catalogs(run->scope, on, SEARCH_CATALOG, &run->neighbours, err));
    TRY(neighbours_add_reachable(on, &run->neighbours, &run->live, err));
    TRY(list_folders(run, &table, err));
    TRY(list_unowned_staging(run, &table, err));
    /* A live file that the listing did not show may be in it under another path. */
    TRY(upkeep_names_in_use(run->scope, on, &run->live, &run->listing.by_uri, &run->names_in_use,
                            err));

    TRY(journal_unsettled_files(run->scope, on->client->state_dir, &run->unsettled, err));
    TRY(upkeep_reload(run->scope, on, true, &table, err));
    TRY(upkeep_add_reachable(run->scope, on, &table, &run->live, err));
    return search_folders(run, &table, options->may_have_copies, err);
}

/* Hadoop names its checksums and markers so. */
static bool is_hidden(const location *file) {
    char first = file_name_of(file).data[0];
    return first == '.' || first == '_';
}

/* Other kinds of file, such as a version hint or a checksum, are not for us to judge. */
static bool is_collectable(const upkeep *on, const location *file) {
    static const char *const endings[] = {".parquet", ".orc", ".avro", ".puffin", ".stats"};
    bool known = named_like_table_metadata(file->uri) || folders_contain(&on->owned_staging, file);
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        known = known || text_ends_with(file->uri, endings[i]);
    return known && !is_hidden(file) && upkeep_owns(on, file);
}

static int by_uri(const void *a, const void *b) {
    return strcmp(((const stored_file *)a)->where.uri, ((const stored_file *)b)->where.uri);
}

static status report_staged(pass *run, error *err) {
    stored_files *files = &run->staged.files;
    if (files->count > 0)
        qsort(files->items, files->count, sizeof *files->items, by_uri);
    for (size_t i = 0; i < files->count; i++) {
        const location *file = &files->items[i].where;
        if (!is_hidden(file) && !reachable_contains(&run->live, file->uri) &&
            !map_find(&run->unsettled, slice_of(file->uri)))
            TRY(report_kept(run, file->uri, KEPT_NOT_OWNED, err));
    }
    return OK;
}

static status find_orphans(pass *run, int64_t now_ms, error *err) {
    gc_report *report = run->report;
    stored_files *files = &run->listing.files;
    if (files->count > 0)
        qsort(files->items, files->count, sizeof *files->items, by_uri);
    for (size_t i = 0; i < files->count && report->orphans.count < GC_MOST_ORPHANS; i++) {
        const stored_file *file = &files->items[i];
        if (reachable_contains(&run->live, file->where.uri))
            continue;
        if (!is_collectable(&run->on, &file->where) ||
            map_find(&run->unsettled, slice_of(file->where.uri))) {
            TRACE("gc", "keeping %s: not ours to judge, or in an unsettled commit",
                  file->where.uri);
            report->files_spared++;
            continue;
        }
        if (map_find(&run->names_in_use, file_name_of(&file->where))) {
            TRY(report_kept(run, file->where.uri, KEPT_SAME_NAME, err));
            report->files_spared++;
            continue;
        }
        orphan *found = VECTOR_PUSH(run->scope, &report->orphans);
        TRY_ALLOC(found, err);
        *found = (orphan){file->where.uri, file->size, file->modified_ms, now_ms, ORPHAN_WAITING};
    }
    return OK;
}

/* Whatever may be a data file counts as one, and so goes under a deletion notice. */
static file_role role_of(const pass *run, const location *file) {
    if (named_like_table_metadata(file->uri))
        return FILE_OTHER;
    const char *own = run->on.table.metadata_file.uri;
    size_t folder_size = (size_t)(strrchr(own, '/') + 1 - own);
    bool beside_metadata = strncmp(file->uri, own, folder_size) == 0;
    return beside_metadata && text_ends_with(file->uri, ".avro") ? FILE_MANIFEST : FILE_DATA;
}

static status delete_due(pass *run, error *err) {
    orphan_list *orphans = &run->report->orphans;
    deletion_list files = {0};
    for (size_t i = 0; i < orphans->count; i++) {
        if (orphans->items[i].state != ORPHAN_DUE)
            continue;
        deletion *dead = VECTOR_PUSH(run->scope, &files);
        TRY_ALLOC(dead, err);
        TRY(location_parse(run->scope, orphans->items[i].uri, &dead->file.where, err));
        dead->file.modified_ms = orphans->items[i].modified_ms;
        dead->file.size = orphans->items[i].size;
        dead->role = role_of(run, &dead->file.where);
    }
    status result = upkeep_delete(&run->on, &run->neighbours, &run->live, &files, err);
    size_t next = 0;
    for (size_t i = 0; i < orphans->count && next < files.count; i++)
        if (orphans->items[i].state == ORPHAN_DUE && files.items[next++].deleted)
            orphans->items[i].state = ORPHAN_DELETED;
    return result;
}

static status choose_grace(const upkeep *on, const gc_options *options, int64_t *grace_ms,
                           error *err) {
    *grace_ms = options->grace_ms >= 0 ? options->grace_ms
                                       : pairs_int(catalog_settings(on->table.catalog),
                                                   "gc.grace-period-ms", GC_DEFAULT_GRACE_MS);
    if (*grace_ms < GC_SHORTEST_SAFE_GRACE_MS && options->delete_files &&
        !options->allow_short_grace)
        return FAIL(err, ERR_INVALID,
                    "a grace period under an hour can delete the files of a running writer; if "
                    "none is running, add --allow-short-grace");
    return OK;
}

static status run_pass(pass *run, const gc_options *options, error *err) {
    gc_report *report = run->report;
    TRY(choose_grace(&run->on, options, &report->grace_ms, err));
    TRY(find_live_files(run, options, err));
    TRY(report_staged(run, err));
    /* The grace period counts from the end of the pass that found a file to the start of this one.
     */
    TRY(find_orphans(run, os->wall_ms(), err));
    const char *record = upkeep_state_file(run->scope, &run->on, "gc", "json");
    TRY_ALLOC(record, err);
    TRY(gc_record_recall(record, &report->orphans, err));
    int64_t cutoff_ms = run->began_ms - report->grace_ms;
    for (size_t i = 0; i < report->orphans.count; i++) {
        orphan *file = &report->orphans.items[i];
        if (file->found_ms < cutoff_ms && file->modified_ms < cutoff_ms)
            file->state = ORPHAN_DUE;
    }
    TRY(gc_record_save(record, run->on.table.name, &report->orphans, err));
    if (!options->delete_files)
        return OK;
    TRY(delete_due(run, err));
    return gc_record_save(record, run->on.table.name, &report->orphans, err);
}

status gc_table(arena *scope, client *from, const table_ref *table, const gc_options *options,
                gc_report *report, error *err) {
    SCRATCH(locked);
    *report = (gc_report){0};
    pass run = {.scope = scope,
                .report = report,
                .began_ms = os->wall_ms(),
                .live = {.scope = scope, .with_data = true}};
    TRY(upkeep_open(&locked, from, table, "gc", &run.on, err));
    TRY_IN(run_pass(&run, options, err), err, "gc of %s stopped", run.on.table.name);
    return OK;
}
