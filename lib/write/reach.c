#include "write/reach.h"

#include "base/parallel.h"

enum {
    LISTS_AT_ONCE = 128,
    MANIFESTS_AT_ONCE = 32,
    STEP_TIMEOUT_MS = 10 * 60 * 1000
};

bool reach_holds(const reach *set, const char *uri) {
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
    if (uris->entries.count == REACH_MOST_FILES)
        return FAIL(err, ERR_LIMIT, "the table has over %d files", REACH_MOST_FILES);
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

status reach_add(reach *set, file_role role, const char *path, error *err) {
    return add_uri(set->scope, &set->files[role], path, err);
}

status reach_metadata_files(reach *set, const table_metadata *table, error *err) {
    for (size_t i = 0; i < table->previous_files.count; i++)
        TRY(reach_add(set, FILE_OTHER, table->previous_files.items[i], err));
    static const char *const members[] = {"statistics", "partition-statistics"};
    for (size_t i = 0; i < COUNT_OF(members); i++) {
        SCRATCH(work);
        const json *files = NULL;
        TRY(json_expand(&work, json_get(table->source, members[i]), &files, err));
        JSON_EACH (file, files) {
            const char *path = NULL;
            TRY(json_get_text(file, "statistics-path", JSON_REQUIRED, &path, err));
            TRY(reach_add(set, FILE_OTHER, path, err));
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
    reach *set;
    manifest_source source;
    storage store;
    reading *readings;
    error missing;
    size_t missing_count;
} walk;

/* An Avro file cut off after its header is a valid, empty list. */
static status check_emptiness(const snapshot *of, error *err) {
    SCRATCH(work);
    pairs summary = {0};
    TRY(snapshot_summary(&work, of, &summary, err));
    if (of->manifest_list && pairs_int(&summary, "total-data-files", 0) > 0)
        return FAIL(err, ERR_MALFORMED, "manifest list %s is empty, but its snapshot has files",
                    of->manifest_list);
    return OK;
}

static status read_one(void *context, size_t index, arena *scope, error *err) {
    const walk *state = context;
    reading *one = &state->readings[index];
    manifest_source uncached = {.store = &state->store};
    status result =
        one->row ? manifest_load(scope, &uncached, one->row, MANIFEST_NO_STATS, &one->entries, err)
                 : manifest_list_load(scope, &state->source, one->of, &one->list, err);
    if (result == OK && !one->row && one->list.count == 0)
        return check_emptiness(one->of, err);
    if (result != ERR_NOT_FOUND)
        return result;
    TRY_ALLOC(one->missing = text_copy(scope, err->message), err);
    return OK;
}

static status read_all(arena *scope, walk *state, reading *readings, size_t count, error *err) {
    state->readings = readings;
    state->store.due = deadline_in(STEP_TIMEOUT_MS);
    TRY(parallel_for(scope, count, PARALLEL_MOST_THREADS, read_one, state, err));
    for (size_t i = 0; i < count; i++) {
        if (!readings[i].missing)
            continue;
        state->missing_count++;
        error_set(&state->missing, ERR_NOT_FOUND, "%s", readings[i].missing);
    }
    return OK;
}

static status add_data_files(walk *state, reading *manifests, size_t count, error *err) {
    SCRATCH(work);
    reach *set = state->set;
    TRY(read_all(&work, state, manifests, count, err));
    for (const reading *one = manifests; one < manifests + count; one++) {
        for (size_t i = 0; i < one->entries.count; i++) {
            const manifest_entry *entry = &one->entries.entries[i];
            if (entry->status != ENTRY_DELETED)
                TRY_IN(reach_add(set, FILE_DATA, entry->file.path, err), err, "manifest %s",
                       one->row->path);
        }
        if (!one->missing)
            TRY(add_uri(set->scope, &set->manifests_done, one->row->path, err));
    }
    return OK;
}

static status add_manifests(walk *state, const reading *lists, size_t count, error *err) {
    SCRATCH(work);
    reach *set = state->set;
    map seen = {0};
    VECTOR(reading) unread = {0};
    for (const reading *one = lists; one < lists + count; one++) {
        for (size_t i = 0; i < one->list.count; i++) {
            const manifest_file *row = &one->list.files[i];
            if (map_find(&seen, slice_of(row->path)))
                continue;
            TRY_ALLOC(map_insert(&work, &seen, slice_of(row->path)), err);
            TRY(reach_add(set, FILE_MANIFEST, row->path, err));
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

status reach_snapshots(reach *set, const manifest_source *source, const snapshot *snapshots,
                       size_t count, error *err) {
    walk state = {.set = set, .source = *source, .store = *source->store};
    state.source.store = &state.store;
    for (size_t next = 0; next < count;) {
        reading lists[LISTS_AT_ONCE];
        size_t list_count = 0;
        for (; next < count && list_count < LISTS_AT_ONCE; next++) {
            const char *path = snapshots[next].manifest_list;
            if (path)
                TRY(reach_add(set, FILE_LIST, path, err));
            if (!path || !has_uri(&set->lists_done, path))
                lists[list_count++] = (reading){.of = &snapshots[next]};
        }
        TRY(add_lists(&state, lists, list_count, err));
    }
    if (state.missing_count == 0)
        return OK;
    *err = state.missing;
    return ERR_NOT_FOUND;
}
