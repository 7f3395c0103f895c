/* Judges the metadata files that the table does not reach. One that has another uuid, or that
 * continues a history of which the catalog knows nothing, is another table's: it is kept, with all
 * that it reaches.
 *
 * Such a table may commit meanwhile, and delete what we were about to read. So wherever something
 * is missing, a second look reads the metadata files that have appeared since the listing. */
#include "write/neighbours.h"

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
    bool may_be_fork; /* it is no older than the history; S3 dates files by the second */
    bool is_ours;
} suspect;

typedef struct {
    const resolved_table *now;
    const folder_listing *listing;
    reachable_files history;   /* the current metadata file and its log */
    reachable_files ancestors; /* the oldest file of the history, and what logs show before it */
    VECTOR(suspect) suspects;  /* newest first */
    reachable_files *live;
    arena *scope;
    map gap_folders; /* of the files that were gone, or led to one that was */
    bool is_second_look;
    map successors; /* by uuid: what was missing, or NULL once a state had all its heads */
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

/* A commit that lost its race follows a file of our history. One that follows such a commit shows
 * that some catalog accepted the first. */
static status continues_elsewhere(inquiry *state, const location *file,
                                  const table_metadata *stored, bool *forked, error *err) {
    if (reachable_contains(&state->ancestors, file->uri))
        return reachable_add_metadata(&state->ancestors, stored, err);
    const text_list *log = &stored->previous_files;
    if (log->count == 0)
        return OK;
    SCRATCH(work);
    location previous;
    TRY(location_parse(&work, log->items[log->count - 1], &previous, err));
    *forked = !reachable_contains(&state->history, previous.uri);
    return OK;
}

/* Our own table needs no second look, since it is loaded again before any deletion. */
static status note_gap(inquiry *state, const location *file, error *err) {
    if (state->is_second_look || reachable_contains(&state->history, file->uri))
        return OK;
    slice folder = {file->uri, (size_t)(strrchr(file->uri, '/') - file->uri)};
    TRY_ALLOC(map_insert(state->scope, &state->gap_folders, folder), err);
    return OK;
}

static status reach_heads(reachable_files *live, const manifest_source *source,
                          const table_metadata *stored, error *err) {
    for (size_t i = 0; i < stored->ref_count; i++) {
        const snapshot *head = metadata_snapshot(stored, stored->refs[i].snapshot_id);
        if (head)
            TRY(reachable_add_snapshots(live, source, head, 1, err));
    }
    return OK;
}

/* Snapshots that no ref holds may just have expired. */
static status note_successor(inquiry *state, const manifest_source *source,
                             const table_metadata *stored, error *err) {
    map_entry *table = map_find(&state->successors, slice_of(stored->uuid));
    if (table && !table->value)
        return OK;
    status reached = reach_heads(state->live, source, stored, err);
    TRY(reached == ERR_NOT_FOUND ? OK : reached);
    const char *uuid = text_copy(state->scope, stored->uuid);
    TRY_ALLOC(uuid && (table = map_insert(state->scope, &state->successors, slice_of(uuid))), err);
    table->value = NULL;
    if (reached != OK)
        TRY_ALLOC(table->value = text_copy(state->scope, err->message), err);
    return OK;
}

static status keep_table(inquiry *state, const location *file, const table_metadata *stored,
                         error *err) {
    storage store = store_of(state);
    manifest_source source = {.store = &store};
    TRY(reachable_add(state->live, FILE_OTHER, file->uri, err));
    TRY(reachable_add_metadata(state->live, stored, err));
    if (state->is_second_look)
        TRY(note_successor(state, &source, stored, err));
    status result = reachable_add_snapshots(state->live, &source, stored->snapshots,
                                            stored->snapshot_count, err);
    return result == ERR_NOT_FOUND ? note_gap(state, file, err) : result;
}

static status read_and_judge(inquiry *state, const suspect *one, error *err) {
    SCRATCH(work);
    storage store = store_of(state);
    const location *where = &one->file->where;
    size_t limit = catalog_reply_limit(state->now->catalog);
    slice contents;
    status result = storage_read(&work, &store, where, limit, &contents, err);
    if (result != OK)
        return result == ERR_NOT_FOUND ? note_gap(state, where, err) : result;
    json *root = NULL;
    result = gzip_unwrap(&work, contents, limit, &contents, err);
    if (result == OK)
        result = json_parse_padded(&work, contents, NULL, &root, err);
    /* What is not JSON, or is a view, keeps nothing but itself. */
    if (result == ERR_MALFORMED || json_get(root, "view-uuid"))
        return reachable_add(state->live, FILE_OTHER, where->uri, err);
    TRY(result);

    table_metadata stored;
    TRY(metadata_parse(&work, root, &stored, err));
    bool keep = !text_equal(stored.uuid, state->now->metadata->uuid) ||
                text_equal(where->uri, state->now->metadata_file.uri);
    if (!keep && one->may_be_fork)
        TRY(continues_elsewhere(state, where, &stored, &keep, err));
    return keep ? keep_table(state, where, &stored, err) : OK;
}

static status judge(inquiry *state, const suspect *one, error *err) {
    TRY_IN(read_and_judge(state, one, err), err, "cannot tell what %s keeps alive",
           one->file->where.uri);
    return OK;
}

static int newest_first(const void *a, const void *b) {
    const stored_file *left = ((const suspect *)a)->file, *right = ((const suspect *)b)->file;
    if (left->modified_ms != right->modified_ms)
        return left->modified_ms < right->modified_ms ? 1 : -1;
    return strcmp(right->where.uri, left->where.uri);
}

static status add_suspect(inquiry *state, const stored_file *file, bool may_be_fork, error *err) {
    suspect *next = VECTOR_PUSH(state->scope, &state->suspects);
    TRY_ALLOC(next, err);
    *next = (suspect){.file = file, .may_be_fork = may_be_fork};
    return OK;
}

static status find_suspects(inquiry *state, error *err) {
    const stored_files *listing = &state->listing->files;
    const text_list *log = &state->now->metadata->previous_files;
    if (log->count > 0)
        TRY(reachable_add(&state->ancestors, FILE_OTHER, log->items[0], err));
    const stored_file *oldest = NULL;
    int64_t history_began_ms = INT64_MAX;
    for (size_t i = 0; i < listing->count; i++) {
        const stored_file *file = &listing->items[i];
        if (reachable_contains(&state->history, file->where.uri) &&
            file->modified_ms < history_began_ms)
            history_began_ms = file->modified_ms;
        if (reachable_contains(&state->ancestors, file->where.uri))
            oldest = file;
    }
    bool tied = false;
    for (size_t i = 0; i < listing->count; i++) {
        const stored_file *file = &listing->items[i];
        if (!named_like_table_metadata(file->where.uri) ||
            reachable_contains(state->live, file->where.uri))
            continue;
        TRY(add_suspect(state, file, file->modified_ms >= history_began_ms, err));
        tied |= file->modified_ms == history_began_ms;
    }
    /* Only its log tells an ancestor from a fork of the same second. */
    if (tied && oldest)
        TRY(add_suspect(state, oldest, true, err));
    if (state->suspects.count > 0)
        qsort(state->suspects.items, state->suspects.count, sizeof(suspect), newest_first);
    return OK;
}

/* At once, since a busy table may delete the file before a long listing ends. */
static status judge_if_new(void *context, const stored_file *file, error *err) {
    inquiry *state = context;
    const char *uri = file->where.uri;
    if (!named_like_table_metadata(uri) || map_find(&state->listing->by_uri, slice_of(uri)) ||
        reachable_contains(&state->history, uri))
        return OK;
    return judge(state, &(suspect){.file = file, .may_be_fork = true}, err);
}

/* A table that has moved on has written a metadata file since the listing. Without one, the file
 * with the gap is dead, like one that a late copy of its PUT has brought back. */
static status look_for_successors(inquiry *state, error *err) {
    state->is_second_look = true;
    storage store = state->now->store;
    store.due = deadline_in(LISTING_TIMEOUT_MS);
    for (size_t i = 0; i < state->gap_folders.entries.count; i++) {
        const char *uri = slice_copy(state->scope, state->gap_folders.entries.items[i].key);
        location folder;
        TRY_ALLOC(uri, err);
        TRY(location_parse(state->scope, uri, &folder, err));
        TRY(storage_list(&store, &folder, judge_if_new, state, err));
    }
    for (size_t i = 0; i < state->successors.entries.count; i++) {
        const char *missing = state->successors.entries.items[i].value;
        if (missing)
            return FAIL(err, ERR_NOT_FOUND, "cannot read a table that shares its folders: %s",
                        missing);
    }
    return OK;
}

status neighbours_in_folders(const resolved_table *now, const folder_listing *listing,
                             reachable_files *live, error *err) {
    SCRATCH(work);
    inquiry state = {.now = now,
                     .listing = listing,
                     .history = {.scope = &work},
                     .ancestors = {.scope = &work},
                     .live = live,
                     .scope = &work};
    TRY(reachable_add(&state.history, FILE_OTHER, now->metadata_file.uri, err));
    TRY(reachable_add_metadata(&state.history, now->metadata, err));
    TRY(find_suspects(&state, err));
    TRY(parallel_for(&work, state.suspects.count, PARALLEL_MOST_THREADS, glance, &state, err));
    for (size_t i = 0; i < state.suspects.count; i++)
        if (!state.suspects.items[i].is_ours)
            TRY(judge(&state, &state.suspects.items[i], err));

    /* The current file too, since a catalog may leave some of its snapshots out of a reply. */
    TRY(judge(&state, &(suspect){.file = &(stored_file){.where = now->metadata_file}}, err));
    return look_for_successors(&state, err);
}
