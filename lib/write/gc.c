/* One pass of orphan collection. A file is deleted only if it is older than the grace period, and
 * every pass for at least that long has found it unreachable and unchanged.
 *
 * The folders are listed before the load that judges them, so a file that is committed in between
 * is seen as live. */
#include "write/gc.h"

#include "base/os.h"
#include "write/gc_record.h"
#include "write/journal.h"
#include "write/neighbours.h"

#include <stdlib.h>

typedef struct {
    arena *scope;
    upkeep on;
    gc_report *report;
    int64_t began_ms;
    folder_listing listing;
    reachable_files live;
    map names_in_use;
    map unsettled;
} pass;

static status on_listed(void *context, const stored_file *file, error *err) {
    pass *run = context;
    if (run->listing.files.count == REACHABLE_MOST_FILES)
        return FAIL(err, ERR_LIMIT, "its folders hold over %d files", REACHABLE_MOST_FILES);
    if (map_find(&run->listing.by_uri, slice_of(file->where.uri)))
        return OK;
    stored_file *copy = VECTOR_PUSH(run->scope, &run->listing.files);
    TRY_ALLOC(copy, err);
    *copy = *file;
    TRY(location_parse(run->scope, file->where.uri, &copy->where, err));
    TRY_ALLOC(map_insert(run->scope, &run->listing.by_uri, slice_of(copy->where.uri)), err);
    return OK;
}

/* Anyone who can set write.data.path could aim gc at any allowed folder, so the config must agree.
 */
static bool may_collect(const upkeep *on, const location *folder) {
    return location_below(&on->table.reply->table_folder, folder) ||
           folders_contain(&on->owned_staging, folder) ||
           pairs_bool(catalog_settings(on->table.catalog), "gc.outside-folders", false);
}

static status list_folders(pass *run, const resolved_table *table, error *err) {
    storage store = table->store;
    store.due = deadline_in(LISTING_TIMEOUT_MS);
    for (size_t i = 0; i < run->on.folders.count; i++) {
        const location *folder = &run->on.folders.items[i];
        if (may_collect(&run->on, folder))
            TRY(storage_list(&store, folder, on_listed, run, err));
        else
            TRY_ALLOC(text_list_add(run->scope, &run->report->folders_skipped,
                                    text_copy(run->scope, folder->uri)),
                      err);
    }
    run->report->files_listed = run->listing.files.count;
    return OK;
}

static status survey(pass *run, error *err) {
    const upkeep *on = &run->on;
    resolved_table table = on->table;
    TRY(upkeep_add_reachable(run->scope, on, &table, &run->live, err));
    TRY(neighbours_in_catalogs(on, &run->live, err));
    TRY(list_folders(run, &table, err));
    /* All these files were written before the listing, so it should have shown them. */
    TRY(upkeep_names_in_use(run->scope, on, &run->live, &run->listing.by_uri, &run->names_in_use,
                            err));

    TRY(journal_unsettled_files(run->scope, on->client->state_dir, &run->unsettled, err));
    TRY(upkeep_reload(run->scope, on, true, &table, err));
    TRY(upkeep_add_reachable(run->scope, on, &table, &run->live, err));
    return neighbours_in_folders(&table, &run->listing, &run->live, err);
}

/* Other kinds of file, such as a version hint or a checksum, are not for us to judge. */
static bool is_collectable(const upkeep *on, const location *file) {
    static const char *const endings[] = {".parquet", ".orc", ".avro", ".puffin", ".stats"};
    char first = file_name_of(file).data[0];
    bool known = named_like_table_metadata(file->uri) || folders_contain(&on->owned_staging, file);
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        known = known || text_ends_with(file->uri, endings[i]);
    return known && first != '.' && first != '_' && upkeep_owns(on, file);
}

static int by_uri(const void *a, const void *b) {
    return strcmp(((const stored_file *)a)->where.uri, ((const stored_file *)b)->where.uri);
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
            map_find(&run->unsettled, slice_of(file->where.uri)) ||
            map_find(&run->names_in_use, file_name_of(&file->where))) {
            report->files_spared++;
            continue;
        }
        orphan *found = VECTOR_PUSH(run->scope, &report->orphans);
        TRY_ALLOC(found, err);
        *found = (orphan){file->where.uri, file->size, file->modified_ms, now_ms, ORPHAN_WAITING};
    }
    return OK;
}

/* Whatever may be a data file counts as one, and so goes under a sweep notice. */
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
    status result = upkeep_delete(&run->on, &run->live, &files, err);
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
    TRY(survey(run, err));
    /* The period runs from the end of the first pass to the start of this one. */
    TRY(find_orphans(run, os->wall_ms(), err));
    const char *marks = upkeep_state_file(run->scope, &run->on, "gc", "json");
    TRY_ALLOC(marks, err);
    TRY(gc_record_recall(marks, &report->orphans, err));
    int64_t cutoff_ms = run->began_ms - report->grace_ms;
    for (size_t i = 0; i < report->orphans.count; i++) {
        orphan *file = &report->orphans.items[i];
        if (file->found_ms < cutoff_ms && file->modified_ms < cutoff_ms)
            file->state = ORPHAN_DUE;
    }
    TRY(gc_record_save(marks, run->on.table.name, &report->orphans, err));
    if (!options->delete_files)
        return OK;
    TRY(delete_due(run, err));
    return gc_record_save(marks, run->on.table.name, &report->orphans, err);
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
    status result = run_pass(&run, options, err);
    if (result != OK && !text_starts_with(err->message, run.on.table.name))
        error_prefix(err, "%s", run.on.table.name);
    return result;
}
