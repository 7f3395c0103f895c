/* ClickHouse searches each file once, however many snapshots have it. Statistics only rule files
 * out. Files that no snapshot has come from a pass of gc that deletes nothing; they may have any
 * schema, or be half written, so all of them are listed. */
#include "upkeep/leftovers.h"

#include "base/map.h"
#include "base/os.h"
#include "ingest/batch_id.h"
#include "plan/file_layout.h"
#include "upkeep/gc.h"

#include <inttypes.h>

status leftover_add(leftover_search *search, leftover item, error *err) {
    leftover *slot = VECTOR_PUSH(search->scope, &search->found);
    TRY_ALLOC(slot && item.name && item.remedy &&
                  (item.name = text_copy(search->scope, item.name)) &&
                  (item.remedy = text_copy(search->scope, item.remedy)),
              err);
    *slot = item;
    return OK;
}

/* Beside a path and a position, a writer may store the row itself. Only the footer tells. */
static status note_position_deletes(leftover_search *search, const table_file *file, map *seen,
                                    error *err) {
    if (file->file->content_offset != ABSENT || map_find(seen, slice_of(file->where.uri)))
        return OK;
    const char *uri = text_copy(search->scope, file->where.uri);
    TRY_ALLOC(uri && map_insert(search->scope, seen, slice_of(uri)), err);
    SCRATCH(work);
    const file_layout **layout = NULL;
    manifest_source source = manifest_source_of(search->reading->client, &search->reading->table);
    status result = file_layouts_load(&work, &source, file, 1, &layout, err);
    TRY(result == ERR_UNSUPPORTED ? OK : result);
    leftover item = {"file", uri, ABSENT,
                     "position deletes that may store rows; run 'icefence compact', then expire"};
    return result == OK && layout[0]->sample.root.child_count <= 2
               ? OK
               : leftover_add(search, item, err);
}

/* An equality delete holds the key of the row that it deletes, and may hold all of it. */
static status list_suspects(arena *scope, leftover_search *search, const snapshot *of, map *seen,
                            table_files *out, error *err) {
    live_files live;
    TRY(file_reading_list(scope, search->reading, of, search->where, &live, err));
    *out = live.files;
    for (size_t i = 0; i < live.all_deletes.count; i++) {
        const table_file *file = &live.all_deletes.items[i];
        if (file->file->content == CONTENT_EQUALITY_DELETES)
            TRY_ALLOC(table_files_add(scope, out, file), err);
        else
            TRY(note_position_deletes(search, file, seen, err));
    }
    return OK;
}

/* `counts` maps each URI to its number of matches. */
static status search_new_files(leftover_search *search, const table_files *files, map *counts,
                               error *err) {
    SCRATCH(work);
    table_files unseen = {0};
    for (size_t i = 0; i < files->count; i++)
        if (!map_find(counts, slice_of(files->items[i].where.uri)))
            TRY_ALLOC(table_files_add(&work, &unseen, &files->items[i]), err);
    int64_t *matches = NULL;
    TRY(count_stored_matches(search->scope, search->reading, &unseen, search->where,
                             &search->progress, &matches, err));
    for (size_t i = 0; i < unseen.count; i++) {
        const char *uri = text_copy(search->scope, unseen.items[i].where.uri);
        map_entry *entry = uri ? map_insert(search->scope, counts, slice_of(uri)) : NULL;
        TRY_ALLOC(entry, err);
        entry->value = &matches[i];
        const char *remedy = unseen.items[i].file->content == CONTENT_DATA
                                 ? "goes with the last snapshot that has it"
                                 : "an equality delete; 'icefence compact' takes it off a branch";
        if (matches[i] > 0)
            TRY(leftover_add(search, (leftover){"file", uri, matches[i], remedy}, err));
    }
    return OK;
}

static status add_holders(leftover_search *search, const snapshot *of, int64_t rows, error *err) {
    const table_metadata *table = search->reading->table.metadata;
    const char *name = search->reading->table.name;
    SCRATCH(work);
    bool is_named = false;
    for (const snapshot_ref *ref = table->refs; ref != table->refs + table->ref_count; ref++) {
        if (ref->snapshot_id != of->id)
            continue;
        is_named = true;
        leftover tag = {
            "tag", ref->name, rows,
            text_format(&work, "run 'icefence ref %s@%s --drop', then expire", name, ref->name)};
        leftover branch = {"branch", ref->name, rows,
                           text_format(&work, "run 'icefence delete' on %s@%s", name, ref->name)};
        TRY(leftover_add(search, ref->is_tag ? tag : branch, err));
    }
    bool holds_batch_id = false;
    TRY(batch_window_keeps(table, of, os->wall_ms(), &holds_batch_id, err));
    leftover unnamed = {"snapshot", text_format(&work, "%" PRId64, of->id), rows,
                        "remove it with 'icefence expire'"};
    if (holds_batch_id)
        unnamed.remedy =
            text_format(&work,
                        "expire keeps it for its batch id, by default for a day; if no batch "
                        "will be sent again, run 'icefence alter %s --set " BATCH_WINDOW_PROPERTY
                        "=0', expire, and --unset that",
                        name);
    return is_named ? OK : leftover_add(search, unnamed, err);
}

static status search_snapshots(leftover_search *search, error *err) {
    const table_metadata *table = search->reading->table.metadata;
    map counts = {0}, position_deletes = {0};
    int64_t *rows = NEW_ARRAY(search->scope, int64_t, table->snapshot_count + 1);
    TRY_ALLOC(rows, err);
    /* Newest first, since the newest has most of the files of the others. */
    for (size_t i = table->snapshot_count; i-- > 0;) {
        SCRATCH(work);
        table_files files;
        if (search->progress.report)
            search->progress.report(search->progress.context, "searching snapshots",
                                    table->snapshot_count - i, table->snapshot_count);
        TRY(list_suspects(&work, search, &table->snapshots[i], &position_deletes, &files, err));
        TRY(search_new_files(search, &files, &counts, err));
        for (size_t k = 0; k < files.count; k++)
            rows[i] +=
                *(const int64_t *)map_find(&counts, slice_of(files.items[k].where.uri))->value;
    }
    /* After the files, so that what the user can act on stands together. */
    for (size_t i = table->snapshot_count; i-- > 0;)
        if (rows[i] > 0)
            TRY(add_holders(search, &table->snapshots[i], rows[i], err));
    return OK;
}

static status add_unlisted(leftover_search *search, const char *name, const char *cause,
                           error *err) {
    return leftover_add(search, (leftover){"unlisted", name, ABSENT, cause}, err);
}

static status search_folders(leftover_search *search, error *err) {
    SCRATCH(work);
    const file_reading *reading = search->reading;
    gc_report report;
    error cause;
    gc_options options = {.grace_ms = ABSENT, .may_have_copies = true};
    if (gc_table(&work, reading->client, &reading->table.ref, &options, &report, &cause) != OK)
        return add_unlisted(search, reading->table.reply->table_folder.uri, cause.message, err);
    for (size_t i = 0; i < report.folders_skipped.count; i++)
        TRY(add_unlisted(search, report.folders_skipped.items[i], "see gc.outside-folders", err));
    if (report.staging_unlisted.code != OK)
        TRY(add_unlisted(search, "the staging prefix", report.staging_unlisted.message, err));
    /* A manifest holds its files' bounds, which are values of rows. Table metadata holds none. */
    for (size_t i = 0; i < report.orphans.count; i++) {
        leftover item = {"orphan", report.orphans.items[i].uri, ABSENT,
                         "'icefence gc --delete' removes it after the grace period"};
        if (!text_ends_with(item.name, ".metadata.json"))
            TRY(leftover_add(search, item, err));
    }
    for (size_t i = 0; i < report.kept.count; i++) {
        const kept_file *file = &report.kept.items[i];
        leftover staged = {"staged", file->uri, ABSENT, "delete it, or set staging-owned = true"};
        leftover kept = {"kept", file->uri, ABSENT, "'icefence gc' says why it keeps files for it"};
        TRY(leftover_add(search, file->reason == KEPT_NOT_OWNED ? staged : kept, err));
    }
    return OK;
}

status leftovers_in_lake(leftover_search *search, error *err) {
    TRY(search_snapshots(search, err));
    return search_folders(search, err);
}
