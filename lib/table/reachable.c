/* Reads manifest lists, and then their manifests, in groups on several threads. Each group has
 * an arena of its own, so only the paths stay in memory. A list or manifest that was read whole
 * is noted, and never read again for this set. */
#include "table/reachable.h"

#include "base/parallel.h"
#include "storage/alias.h"

enum {
    LISTS_AT_ONCE = 128,
    MANIFESTS_AT_ONCE = 32,
    STEP_TIMEOUT_MS = 10 * 60 * 1000
};

bool reachable_contains(const reachable_files *set, const char *uri) {
    for (size_t role = 0; role < COUNT_OF(set->files); role++)
        if (map_find(&set->files[role], slice_of(uri)))
            return true;
    return false;
}

static status add_uri(arena *scope, map *uris, const char *path, error *err) {
    if (map_find(uris, slice_of(path)))
        return OK;
    SCRATCH(work);
    location where;
    TRY(location_parse(&work, path, &where, err));
    if (map_find(uris, slice_of(where.uri)))
        return OK;
    if (uris->entries.count == REACHABLE_MOST_FILES)
        return FAIL(err, ERR_LIMIT, "the table has over %d files", REACHABLE_MOST_FILES);
    const char *uri = text_copy(scope, where.uri);
    TRY_ALLOC(uri && map_insert(scope, uris, slice_of(uri)), err);
    return OK;
}

static bool has_uri(const map *uris, const char *path) {
    SCRATCH(work);
    location where;
    error ignored; /* adding the path reports it */
    return map_find(uris, slice_of(path)) || (location_parse(&work, path, &where, &ignored) == OK &&
                                              map_find(uris, slice_of(where.uri)));
}

status reachable_add(reachable_files *set, file_role role, const char *path, error *err) {
    status result = add_uri(set->scope, &set->files[role], path, err);
    return set->skips_unreadable && result != ERR_MEMORY && result != ERR_LIMIT ? OK : result;
}

status reachable_add_metadata(reachable_files *set, const table_metadata *table, error *err) {
    for (size_t i = 0; i < table->previous_files.count; i++)
        TRY(reachable_add(set, FILE_OTHER, table->previous_files.items[i], err));
    static const char *const members[] = {"statistics", "partition-statistics"};
    for (size_t i = 0; i < COUNT_OF(members); i++) {
        SCRATCH(work);
        const json *files = NULL;
        TRY(json_expand(&work, json_get(table->source, members[i]), &files, err));
        JSON_EACH (file, files) {
            const char *path = NULL;
            TRY(json_get_text(file, "statistics-path", JSON_REQUIRED, &path, err));
            TRY(reachable_add(set, FILE_OTHER, path, err));
        }
    }
    return OK;
}

/* One list or manifest to read. A missing one must not stop the others. */
typedef struct {
    const snapshot *of;
    const manifest_file *row;
    manifest_list list;
    manifest entries;
    const char *missing; /* the error's message */
} reading;

typedef struct {
    reachable_files *set;
    manifest_source source;
    storage store;
    reading *readings;
    error missing;
    size_t missing_count;
} walk;

static status read_one(void *context, size_t index, arena *scope, error *err) {
    const walk *state = context;
    reading *one = &state->readings[index];
    manifest_source uncached = {.store = &state->store};
    status result =
        one->row ? manifest_load(scope, &uncached, one->row, MANIFEST_NO_STATS, &one->entries, err)
                 : manifest_list_load(scope, &state->source, one->of, &one->list, err);
    bool unreadable = result == ERR_MALFORMED || result == ERR_DENIED || result == ERR_INVALID ||
                      result == ERR_UNSUPPORTED;
    if (result != ERR_NOT_FOUND && !(unreadable && state->set->skips_unreadable))
        return result;
    one->list.count = one->entries.count = 0;
    TRY_ALLOC(one->missing = text_copy(scope, err->message), err);
    return OK;
}

static status read_all(arena *scope, walk *state, reading *readings, size_t count, error *err) {
    state->readings = readings;
    state->store.due = deadline_in(state->set->step_ms ? state->set->step_ms : STEP_TIMEOUT_MS);
    TRY(parallel_for(scope, count, PARALLEL_MOST_THREADS, read_one, state, err));
    for (size_t i = 0; i < count; i++) {
        if (!readings[i].missing)
            continue;
        state->missing_count++;
        error_set(&state->missing, ERR_NOT_FOUND, "%s", readings[i].missing);
    }
    return OK;
}

static status add_entry(reachable_files *set, const manifest_entry *entry, error *err) {
    if (entry->status == ENTRY_DELETED && !set->with_removed)
        return OK;
    if (!set->only)
        return reachable_add(set, FILE_DATA, entry->file.path, err);
    SCRATCH(work);
    location where;
    TRY(location_parse(&work, entry->file.path, &where, err));
    TRY(location_respell(&work, set->spelled_as, &where, err));
    return map_find(set->only, slice_of(where.uri)) ? reachable_add(set, FILE_DATA, where.uri, err)
                                                    : OK;
}

static status add_data_files(walk *state, reading *manifests, size_t count, error *err) {
    SCRATCH(work);
    reachable_files *set = state->set;
    TRY(read_all(&work, state, manifests, count, err));
    for (const reading *one = manifests; one < manifests + count; one++) {
        for (size_t i = 0; i < one->entries.count; i++)
            TRY_IN(add_entry(set, &one->entries.entries[i], err), err, "manifest %s",
                   one->row->path);
        if (!one->missing)
            TRY(add_uri(set->scope, &set->manifests_done, one->row->path, err));
    }
    return OK;
}

static status add_manifests(walk *state, const reading *lists, size_t count, error *err) {
    SCRATCH(work);
    reachable_files *set = state->set;
    map seen = {0};
    VECTOR(reading) unread = {0};
    for (const reading *one = lists; one < lists + count; one++) {
        for (size_t i = 0; i < one->list.count; i++) {
            const manifest_file *row = &one->list.files[i];
            if (map_find(&seen, slice_of(row->path)))
                continue;
            TRY_ALLOC(map_insert(&work, &seen, slice_of(row->path)), err);
            TRY(reachable_add(set, FILE_MANIFEST, row->path, err));
            if (!set->with_data || has_uri(&set->manifests_done, row->path))
                continue;
            reading *next = VECTOR_PUSH(&work, &unread);
            TRY_ALLOC(next, err);
            next->row = row;
        }
    }
    for (size_t done = 0; done < unread.count; done += MANIFESTS_AT_ONCE) {
        size_t left = unread.count - done;
        TRY(add_data_files(state, unread.items + done,
                           left < MANIFESTS_AT_ONCE ? left : MANIFESTS_AT_ONCE, err));
    }
    return OK;
}

static status add_lists(walk *state, reading *lists, size_t count, error *err) {
    SCRATCH(work);
    size_t missing_before = state->missing_count;
    TRY(read_all(&work, state, lists, count, err));
    TRY(add_manifests(state, lists, count, err));
    for (size_t i = 0; i < count && state->missing_count == missing_before; i++)
        if (lists[i].of->manifest_list)
            TRY(add_uri(state->set->scope, &state->set->lists_done, lists[i].of->manifest_list,
                        err));
    return OK;
}

status reachable_add_snapshots(reachable_files *set, const manifest_source *source,
                               const snapshot *snapshots, size_t count, error *err) {
    walk state = {.set = set, .source = *source, .store = *source->store};
    state.source.store = &state.store;
    for (size_t next = 0; next < count;) {
        reading lists[LISTS_AT_ONCE];
        size_t list_count = 0;
        for (; next < count && list_count < LISTS_AT_ONCE; next++) {
            const char *path = snapshots[next].manifest_list;
            if (path)
                TRY(reachable_add(set, FILE_LIST, path, err));
            if (!path || !has_uri(&set->lists_done, path))
                lists[list_count++] = (reading){.of = &snapshots[next]};
        }
        TRY(add_lists(&state, lists, list_count, err));
    }
    if (state.missing_count == 0 || set->skips_unreadable)
        return OK;
    *err = state.missing;
    return ERR_NOT_FOUND;
}

/* An append has all the data files of its parent, so a search for data files can skip the parent.
 */
static status add_unless_appended_to(reachable_files *set, const manifest_source *source,
                                     const table_metadata *table, error *err) {
    SCRATCH(work);
    bool *skipped = NEW_ARRAY(&work, bool, table->snapshot_count);
    snapshot *wanted = NEW_ARRAY(&work, snapshot, table->snapshot_count);
    TRY_ALLOC(skipped && wanted, err);
    for (size_t i = 0; i < table->snapshot_count; i++) {
        SCRATCH(parsing);
        const snapshot *child = &table->snapshots[i];
        const snapshot *parent = metadata_snapshot(table, child->parent_id);
        pairs summary = {0};
        TRY(snapshot_summary(&parsing, child, &summary, err));
        if (parent && parent->sequence_number < child->sequence_number &&
            text_equal(pairs_get(&summary, "operation"), "append"))
            skipped[parent - table->snapshots] = true;
    }
    size_t count = 0;
    for (size_t i = 0; i < table->snapshot_count; i++)
        if (!skipped[i])
            wanted[count++] = table->snapshots[i];
    return reachable_add_snapshots(set, source, wanted, count, err);
}

status reachable_add_table(reachable_files *set, const manifest_source *source,
                           const table_metadata *table, error *err) {
    if (set->only)
        return add_unless_appended_to(set, source, table, err);
    TRY(reachable_add_metadata(set, table, err));
    return reachable_add_snapshots(set, source, table->snapshots, table->snapshot_count, err);
}
