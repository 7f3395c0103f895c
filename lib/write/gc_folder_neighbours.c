/* Judges the metadata files that the table does not reach. One that has another uuid, or that
 * continues a history of which the catalog knows nothing, is another table's: it is kept, with all
 * that it reaches. */
#include "write/gc_neighbours.h"

#include "base/file.h"
#include "base/gzip.h"
#include "base/parallel.h"
#include "storage/s3.h"

#include <stdlib.h>

enum {
    HEAD_BYTES = 2048,
    READ_TIMEOUT_MS = 5 * 60 * 1000
};

typedef struct {
    const stored_file *file;
    bool may_be_ancestor; /* it is no younger than the oldest file of the history */
    bool may_be_fork;     /* it is no older; S3 dates files by the second, so both may hold */
    bool is_ours;
} suspect;

typedef struct {
    const resolved_table *now;
    const folder_listing *listing;
    reach history;            /* the current metadata file and its log */
    VECTOR(suspect) suspects; /* newest first */
    arena *scope;
    map uuids_kept;
    map gap_folders; /* of the files whose head was missing */
    bool is_second_look;
} inquiry;

bool named_like_table_metadata(const char *uri) {
    return text_ends_with(uri, ".metadata.json") || text_ends_with(uri, ".metadata.json.gz");
}

static storage store_of(const inquiry *state) {
    storage store = state->now->store;
    store.due = deadline_in(READ_TIMEOUT_MS);
    return store;
}

/* `file` came from storage_list, which has checked that it is allowed. */
static status read_head(arena *scope, const storage *store, const stored_file *file, slice *head,
                        error *err) {
    if (file->where.store == STORE_FILE)
        return file_read_range(scope, file->where.path, 0, HEAD_BYTES, head, err);
    s3_call call = {.method = "GET", .reply_limit = (size_t)file->size + HEAD_BYTES};
    TRY_ALLOC(call.range = text_format(scope, "bytes=0-%d", HEAD_BYTES - 1), err);
    http_response response;
    TRY(s3_send(scope, store, &file->where, &call, &response, err));
    *head = response.body;
    return OK;
}

/* Whether the document gives this uuid before any nested value. */
static bool opens_with_uuid(const char *text, const char *uuid) {
    static const char key[] = "\"table-uuid\"";
    const char *at = text[0] == '{' ? strstr(text, key) : NULL;
    if (!at || text + 1 + strcspn(text + 1, "{[\\") < at)
        return false;
    at += strlen(key);
    at += strspn(at, ": \t\r\n");
    return at[0] == '"' && text_starts_with(at + 1, uuid) && at[1 + strlen(uuid)] == '"';
}

/* A busy table leaves many large files behind, and their first bytes mostly settle it. */
static status glance(void *context, size_t index, arena *scope, error *err) {
    (void)scope;
    const inquiry *state = context;
    suspect *one = &state->suspects.items[index];
    if (one->may_be_fork)
        return OK;
    SCRATCH(work);
    storage store = store_of(state);
    slice head;
    status result = read_head(&work, &store, one->file, &head, err);
    if (result != OK)
        return result == ERR_NOT_FOUND ? OK : result;
    const char *text = slice_copy(&work, head);
    TRY_ALLOC(text, err);
    one->is_ours = opens_with_uuid(text, state->now->metadata->uuid);
    return OK;
}

static status in_history(const inquiry *state, const char *text, bool *found, error *err) {
    SCRATCH(work);
    location file;
    TRY(location_parse(&work, text, &file, err));
    *found = reach_holds(&state->history, file.uri);
    return OK;
}

/* A commit that lost its race follows a file of our history. One that follows such a commit shows
 * that some catalog accepted the first. An ancestor's log names no file of the history at all. */
static status continues_elsewhere(const inquiry *state, const suspect *one, const text_list *log,
                                  bool *forked, error *err) {
    bool lost_its_race = false;
    if (log->count > 0)
        TRY(in_history(state, log->items[log->count - 1], &lost_its_race, err));
    if (log->count == 0 || lost_its_race)
        return OK;
    *forked = !one->may_be_ancestor;
    for (size_t i = 0; !*forked && i + 1 < log->count; i++)
        TRY(in_history(state, log->items[i], forked, err));
    return OK;
}

static status note_gap(inquiry *state, const location *file, error *err) {
    slice folder = {file->uri, (size_t)(strrchr(file->uri, '/') - file->uri)};
    TRY_ALLOC(map_insert(state->scope, &state->gap_folders, folder), err);
    return OK;
}

static status keep_table(inquiry *state, const location *file, const table_metadata *stored,
                         reach *live, error *err) {
    storage store = store_of(state);
    manifest_source source = {.store = &store};
    TRY(reach_metadata_files(live, stored, err));
    /* A gap at a table's newest head may mean that it has moved on since the listing, to a state
     * that we have not seen. Older snapshots may just have expired. */
    const snapshot *head = metadata_snapshot(stored, stored->current_snapshot_id);
    if (head && !map_find(&state->uuids_kept, slice_of(stored->uuid))) {
        status reached = reach_snapshots(live, &source, head, 1, err);
        TRY(reached == ERR_NOT_FOUND && !state->is_second_look ? note_gap(state, file, err)
                                                               : reached);
        const char *uuid = text_copy(state->scope, stored->uuid);
        TRY_ALLOC(uuid && map_insert(state->scope, &state->uuids_kept, slice_of(uuid)), err);
    }
    status result = reach_snapshots(live, &source, stored->snapshots, stored->snapshot_count, err);
    return result == ERR_NOT_FOUND ? OK : result;
}

static status judge(inquiry *state, const suspect *one, reach *live, error *err) {
    SCRATCH(work);
    storage store = store_of(state);
    const location *where = &one->file->where;
    size_t limit = catalog_reply_limit(state->now->catalog);
    slice contents;
    status result = storage_read(&work, &store, where, limit, &contents, err);
    if (result != OK)
        return result == ERR_NOT_FOUND ? OK : result;
    json *root = NULL;
    result = gzip_unwrap(&work, contents, limit, &contents, err);
    if (result == OK)
        result = json_parse_padded(&work, contents, NULL, &root, err);
    /* What is not JSON, or is a view, keeps nothing but itself. */
    if (result == ERR_MALFORMED || json_get(root, "view-uuid"))
        return reach_add(live, FILE_OTHER, where->uri, err);
    TRY(result);

    table_metadata stored;
    TRY(metadata_parse(&work, root, &stored, err));
    bool keep = !text_equal(stored.uuid, state->now->metadata->uuid) ||
                text_equal(where->uri, state->now->metadata_file.uri);
    if (!keep && one->may_be_fork)
        TRY(continues_elsewhere(state, one, &stored.previous_files, &keep, err));
    if (!keep)
        return OK;
    TRY(reach_add(live, FILE_OTHER, where->uri, err));
    return keep_table(state, where, &stored, live, err);
}

static int newest_first(const void *a, const void *b) {
    const stored_file *left = ((const suspect *)a)->file, *right = ((const suspect *)b)->file;
    if (left->modified_ms != right->modified_ms)
        return left->modified_ms < right->modified_ms ? 1 : -1;
    return strcmp(right->where.uri, left->where.uri);
}

static void sort_suspects(inquiry *state) {
    if (state->suspects.count > 0)
        qsort(state->suspects.items, state->suspects.count, sizeof(suspect), newest_first);
}

static status judge_all(inquiry *state, reach *live, error *err) {
    for (size_t i = 0; i < state->suspects.count; i++) {
        const suspect *one = &state->suspects.items[i];
        if (!one->is_ours)
            TRY_IN(judge(state, one, live, err), err, "cannot tell what %s keeps alive",
                   one->file->where.uri);
    }
    return OK;
}

static status find_suspects(inquiry *state, const reach *live, error *err) {
    const stored_files *listing = &state->listing->files;
    int64_t history_began_ms = INT64_MAX;
    for (size_t i = 0; i < listing->count; i++) {
        const stored_file *file = &listing->items[i];
        if (reach_holds(&state->history, file->where.uri) && file->modified_ms < history_began_ms)
            history_began_ms = file->modified_ms;
    }
    for (size_t i = 0; i < listing->count; i++) {
        const stored_file *file = &listing->items[i];
        if (!named_like_table_metadata(file->where.uri) || reach_holds(live, file->where.uri))
            continue;
        suspect *next = VECTOR_PUSH(state->scope, &state->suspects);
        TRY_ALLOC(next, err);
        *next = (suspect){.file = file,
                          .may_be_ancestor = file->modified_ms <= history_began_ms,
                          .may_be_fork = file->modified_ms >= history_began_ms};
    }
    sort_suspects(state);
    return OK;
}

static status suspect_if_new(void *context, const stored_file *file, error *err) {
    inquiry *state = context;
    arena *scope = state->scope;
    if (!named_like_table_metadata(file->where.uri) ||
        map_find(&state->listing->by_uri, slice_of(file->where.uri)))
        return OK;
    stored_file *copy = NEW(scope, stored_file);
    suspect *next = VECTOR_PUSH(scope, &state->suspects);
    TRY_ALLOC(copy && next, err);
    *copy = *file;
    *next = (suspect){.file = copy, .may_be_fork = true};
    return location_parse(scope, file->where.uri, &copy->where, err);
}

/* A table that has moved on has written a metadata file since the listing. Without one, the file
 * with the gap is dead, like one that a late copy of its PUT has brought back. */
static status look_for_successors(inquiry *state, reach *live, error *err) {
    state->suspects.count = 0;
    state->uuids_kept = (map){0};
    state->is_second_look = true;
    storage store = store_of(state);
    for (size_t i = 0; i < state->gap_folders.entries.count; i++) {
        const char *uri = slice_copy(state->scope, state->gap_folders.entries.items[i].key);
        location folder;
        TRY_ALLOC(uri, err);
        TRY(location_parse(state->scope, uri, &folder, err));
        TRY(storage_list(&store, &folder, suspect_if_new, state, err));
    }
    sort_suspects(state);
    return judge_all(state, live, err);
}

status gc_reach_folder_neighbours(const resolved_table *now, const folder_listing *listing,
                                  reach *live, error *err) {
    SCRATCH(work);
    inquiry state = {.now = now, .listing = listing, .scope = &work, .history = {.scope = &work}};
    TRY(reach_add(&state.history, FILE_OTHER, now->metadata_file.uri, err));
    TRY(reach_metadata_files(&state.history, now->metadata, err));
    TRY(find_suspects(&state, live, err));
    TRY(parallel_for(&work, state.suspects.count, PARALLEL_MOST_THREADS, glance, &state, err));

    /* The current file too, since a catalog may leave some of its snapshots out of a reply. */
    suspect *current = VECTOR_PUSH(&work, &state.suspects);
    TRY_ALLOC(current, err);
    stored_file current_file = {.where = now->metadata_file};
    current->file = &current_file;
    TRY(judge_all(&state, live, err));
    return state.gap_folders.entries.count ? look_for_successors(&state, live, err) : OK;
}
