/* Finds neighbours by the metadata files that lie in a table's folders.
 *
 * The table's own history is its current metadata file, the files in that one's log, the files in
 * their logs, and so on. Every other metadata file is read, and judged by the first rule that fits:
 *
 *   It has another uuid.                        Another table: keep all that it reaches.
 *   It comes after our current file, or is a    A copy, or the catalog showed us an old state:
 *   recent second commit off our history.       keep all that it reaches.
 *   The caller knows of no copies.              An orphan.
 *   Its refs hold only snapshots of ours.       It has no rows of its own: keep just the file.
 *   No ref's manifest list exists.              Nobody can read it: an orphan.
 *   Otherwise.                                  A copy's commit looks just like one that failed:
 *                                               keep all that it reaches.
 *
 * A neighbour may commit meanwhile, and delete what we were about to read. So wherever something is
 * missing, a second look reads the metadata files that have appeared since the listing. */
#include "upkeep/neighbours.h"

#include "base/gzip.h"
#include "base/trace.h"

#include <stdlib.h>

enum {
    READ_TIMEOUT_MS = 5 * 60 * 1000,
    LISTING_TIMEOUT_MS = 6 * 3600 * 1000
};

typedef struct {
    folder_search *search;
    arena *scope;
    reachable_files *live;
    reachable_files recent;  /* the current metadata file and its log */
    reachable_files history; /* those, and all that are known to have come before */
    int64_t recent_since_ms; /* the time of the oldest file of `recent` */
    map folders_to_recheck;  /* of the files that were gone, or led to one that was */
    bool is_second_look;
    map unreadable; /* by uuid: what was missing, or NULL once one state could be read */
} search_state;

bool named_like_table_metadata(const char *uri) {
    return text_ends_with(uri, ".metadata.json") || text_ends_with(uri, ".metadata.json.gz");
}

typedef struct {
    arena *scope;
    folder_listing *listing;
} listing_job;

static status on_listed(void *context, const stored_file *file, error *err) {
    const listing_job *job = context;
    folder_listing *listing = job->listing;
    if (listing->files.count == REACHABLE_MOST_FILES)
        return FAIL(err, ERR_LIMIT, "its folders hold over %d files", REACHABLE_MOST_FILES);
    if (map_find(&listing->by_uri, slice_of(file->where.uri)))
        return OK;
    stored_file *copy = VECTOR_PUSH(job->scope, &listing->files);
    TRY_ALLOC(copy, err);
    *copy = *file;
    TRY(location_parse(job->scope, file->where.uri, &copy->where, err));
    TRY_ALLOC(map_insert(job->scope, &listing->by_uri, slice_of(copy->where.uri)), err);
    return OK;
}

static storage with_deadline(const storage *store, int64_t timeout_ms) {
    storage copy = *store;
    copy.due = deadline_in(timeout_ms);
    return copy;
}

status folder_listing_add(arena *scope, const storage *store, const location *folder,
                          folder_listing *listing, error *err) {
    storage patient = with_deadline(store, LISTING_TIMEOUT_MS);
    return storage_list(&patient, folder, on_listed, &(listing_job){scope, listing}, err);
}

/* `*out` is NULL for a view, and for what is not JSON. */
static status read_metadata(arena *scope, const folder_search *search, const location *file,
                            table_metadata **out, error *err) {
    storage store = with_deadline(search->store, READ_TIMEOUT_MS);
    slice contents;
    json *root = NULL;
    *out = NULL;
    TRY(storage_read(scope, &store, file, search->most_bytes, &contents, err));
    status result = gzip_unwrap(scope, contents, search->most_bytes, &contents, err);
    if (result == OK)
        result = json_parse_padded(scope, contents, NULL, &root, err);
    if (result == ERR_MALFORMED || json_get(root, "view-uuid"))
        return OK;
    TRY(result);
    TRY_ALLOC(*out = NEW(scope, table_metadata), err);
    return metadata_parse(scope, root, *out, err);
}

static status add_log(reachable_files *set, const table_metadata *table, error *err) {
    for (size_t i = 0; i < table->previous_files.count; i++)
        TRY(reachable_add(set, FILE_OTHER, table->previous_files.items[i], err));
    return OK;
}

/* Reads the oldest file of `log` that is still there; `*older` is NULL if there is none. Only the
 * first is tried even if it was not listed: a busy table's whole log may be newer than a listing.
 */
static status read_oldest(arena *scope, const folder_search *search, const text_list *log,
                          table_metadata **older, error *err) {
    *older = NULL;
    for (size_t i = 0; i < log->count && !*older; i++) {
        location file;
        TRY(location_parse(scope, log->items[i], &file, err));
        if (i > 0 && !map_find(&search->listing->by_uri, slice_of(file.uri)))
            continue;
        status result = read_metadata(scope, search, &file, older, err);
        if (result != OK && result != ERR_NOT_FOUND && result != ERR_DENIED &&
            result != ERR_MALFORMED)
            return result;
        if (result != OK || (*older && !text_equal((*older)->uuid, search->table->uuid)))
            *older = NULL;
    }
    return OK;
}

/* Goes back from log to log. With logs of the usual length, that reads one file in a hundred. */
static status trace_history(search_state *state, error *err) {
    const map *known = &state->history.files[FILE_OTHER];
    for (text_list log = state->search->table->previous_files; log.count > 0;) {
        SCRATCH(work);
        table_metadata *older = NULL;
        size_t known_before = known->entries.count;
        TRY(read_oldest(&work, state->search, &log, &older, err));
        if (older)
            TRY(add_log(&state->history, older, err));
        log = (text_list){0};
        for (size_t i = known_before; i < known->entries.count; i++)
            TRY_ALLOC(text_list_add(state->scope, &log, known->entries.items[i].key.data), err);
    }
    return OK;
}

/* Our own table needs no second look, since it is loaded again before any deletion. */
static status recheck_folder_of(search_state *state, const location *file, error *err) {
    if (state->is_second_look || reachable_contains(&state->recent, file->uri))
        return OK;
    slice folder = {file->uri, (size_t)(strrchr(file->uri, '/') - file->uri)};
    TRY_ALLOC(map_insert(state->scope, &state->folders_to_recheck, folder), err);
    return OK;
}

static status add_heads(reachable_files *live, const manifest_source *source,
                        const table_metadata *stored, error *err) {
    for (size_t i = 0; i < stored->ref_count; i++) {
        const snapshot *head = metadata_snapshot(stored, stored->refs[i].snapshot_id);
        if (head)
            TRY(reachable_add_snapshots(live, source, head, 1, err));
    }
    return OK;
}

/* Only the snapshots of refs must be readable: any other may just have expired. */
static status note_if_unreadable(search_state *state, const manifest_source *source,
                                 const table_metadata *stored, error *err) {
    map_entry *table = map_find(&state->unreadable, slice_of(stored->uuid));
    if (table && !table->value)
        return OK;
    status reached = add_heads(state->live, source, stored, err);
    TRY(reached == ERR_NOT_FOUND ? OK : reached);
    const char *uuid = text_copy(state->scope, stored->uuid);
    TRY_ALLOC(uuid && (table = map_insert(state->scope, &state->unreadable, slice_of(uuid))), err);
    table->value = NULL;
    if (reached != OK)
        TRY_ALLOC(table->value = text_copy(state->scope, err->message), err);
    return OK;
}

/* Reports the file in `found`, unless the log of a newer one has already named it. */
static status keep_table(search_state *state, const location *file, const table_metadata *stored,
                         text_list *found, error *err) {
    manifest_source source = {.store = state->search->store};
    arena *results = state->live->scope;
    if (found && !state->is_second_look && !reachable_contains(state->live, file->uri)) {
        TRACE("upkeep", "keeping all that %s reaches: it may be another table's", file->uri);
        TRY_ALLOC(text_list_add(results, found, text_copy(results, file->uri)), err);
    }
    TRY(reachable_add(state->live, FILE_OTHER, file->uri, err));
    if (state->is_second_look)
        TRY(note_if_unreadable(state, &source, stored, err));
    status result = reachable_add_table(state->live, &source, stored, err);
    return result == ERR_NOT_FOUND ? recheck_folder_of(state, file, err) : result;
}

/* A failed commit follows a file of our history. So if `stored` follows one that is not, some
 * catalog accepted that one. For an old file this proves nothing: our history may have gaps. */
static status has_diverged(const search_state *state, const stored_file *file,
                           const table_metadata *stored, bool *diverged, error *err) {
    const text_list *log = &stored->previous_files;
    *diverged = false;
    for (size_t i = 0; i < log->count && !*diverged; i++) {
        SCRATCH(work);
        location before;
        TRY(location_parse(&work, log->items[i], &before, err));
        *diverged = text_equal(before.uri, state->search->metadata_file.uri) ||
                    (i + 1 == log->count && file->modified_ms >= state->recent_since_ms &&
                     !reachable_contains(&state->history, before.uri));
    }
    return OK;
}

static bool heads_are_ours(const folder_search *search, const table_metadata *stored) {
    for (size_t i = 0; i < stored->ref_count; i++) {
        int64_t id = stored->refs[i].snapshot_id;
        if (!metadata_snapshot(search->table, id) &&
            !(search->earlier && metadata_snapshot(search->earlier, id)))
            return false;
    }
    return true;
}

static status any_head_exists(const folder_search *search, const table_metadata *stored,
                              bool *exists, error *err) {
    storage store = with_deadline(search->store, READ_TIMEOUT_MS);
    *exists = true;
    for (size_t i = 0; i < stored->ref_count; i++) {
        SCRATCH(work);
        const snapshot *head = metadata_snapshot(stored, stored->refs[i].snapshot_id);
        if (!head || !head->manifest_list)
            return OK;
        location list;
        TRY(location_parse(&work, head->manifest_list, &list, err));
        status result = storage_stat(&store, &list, &(stored_file){0}, err);
        if (result != ERR_NOT_FOUND)
            return result;
    }
    *exists = false;
    return OK;
}

static status apply_rules(search_state *state, const stored_file *file, error *err) {
    SCRATCH(work);
    folder_search *search = state->search;
    const location *where = &file->where;
    table_metadata *stored = NULL;
    status result = read_metadata(&work, search, where, &stored, err);
    if (result != OK)
        return result == ERR_NOT_FOUND ? recheck_folder_of(state, where, err) : result;
    if (!stored)
        return reachable_add(state->live, FILE_OTHER, where->uri, err);
    if (!text_equal(stored->uuid, search->table->uuid))
        return keep_table(state, where, stored, &search->other_tables, err);
    if (text_equal(where->uri, search->metadata_file.uri))
        return keep_table(state, where, stored, NULL, err);
    if (reachable_contains(&state->history, where->uri))
        return OK;

    bool diverged = false, readable = false;
    TRY(has_diverged(state, file, stored, &diverged, err));
    if (diverged)
        return keep_table(state, where, stored, &search->possible_copies, err);
    if (!search->may_have_copies)
        return OK;
    if (heads_are_ours(search, stored)) {
        TRY(add_log(&state->history, stored, err));
        return reachable_add(state->live, FILE_OTHER, where->uri, err);
    }
    TRY(any_head_exists(search, stored, &readable, err));
    if (readable || state->is_second_look)
        return keep_table(state, where, stored, &search->possible_copies, err);
    TRACE("upkeep", "%s is no table's: none of its refs can be read", where->uri);
    return recheck_folder_of(state, where, err);
}

static status judge(search_state *state, const stored_file *file, error *err) {
    TRY_IN(apply_rules(state, file, err), err, "cannot tell what %s keeps alive", file->where.uri);
    return OK;
}

static int newest_first(const void *a, const void *b) {
    const stored_file *left = a, *right = b;
    if (left->modified_ms != right->modified_ms)
        return left->modified_ms < right->modified_ms ? 1 : -1;
    return strcmp(right->where.uri, left->where.uri);
}

static status judge_listed(search_state *state, error *err) {
    const stored_files *listed = &state->search->listing->files;
    stored_files unknown = {0};
    for (const stored_file *file = listed->items; file < listed->items + listed->count; file++) {
        if (reachable_contains(&state->recent, file->where.uri)) {
            if (file->modified_ms < state->recent_since_ms)
                state->recent_since_ms = file->modified_ms;
        } else if (named_like_table_metadata(file->where.uri) &&
                   !reachable_contains(state->live, file->where.uri)) {
            stored_file *slot = VECTOR_PUSH(state->scope, &unknown);
            TRY_ALLOC(slot, err);
            *slot = *file;
        }
    }
    if (unknown.count == 0)
        return OK;
    TRY_IN(trace_history(state, err), err, "cannot follow its metadata log");
    qsort(unknown.items, unknown.count, sizeof *unknown.items, newest_first);
    for (const stored_file *file = unknown.items; file < unknown.items + unknown.count; file++) {
        /* A name like v7.metadata.json has no uuid in it, so another table may have it by now. */
        bool name_is_reusable = file_name_of(&file->where).data[0] == 'v';
        if (name_is_reusable || !reachable_contains(&state->history, file->where.uri))
            TRY(judge(state, file, err));
    }
    return OK;
}

/* Judges at once, since a busy table may delete the file before a long listing ends. */
static status judge_if_new(void *context, const stored_file *file, error *err) {
    search_state *state = context;
    const char *uri = file->where.uri;
    if (!named_like_table_metadata(uri) || reachable_contains(&state->history, uri) ||
        map_find(&state->search->listing->by_uri, slice_of(uri)))
        return OK;
    return judge(state, file, err);
}

/* A table that deleted what we missed has also written a metadata file since the listing. If there
 * is no such file, what is missing was missing before, and no table is in use without it. */
static status look_again(search_state *state, error *err) {
    state->is_second_look = true;
    storage store = with_deadline(state->search->store, LISTING_TIMEOUT_MS);
    for (size_t i = 0; i < state->folders_to_recheck.entries.count; i++) {
        const char *uri = slice_copy(state->scope, state->folders_to_recheck.entries.items[i].key);
        location folder;
        TRY_ALLOC(uri, err);
        TRY(location_parse(state->scope, uri, &folder, err));
        TRY(storage_list(&store, &folder, judge_if_new, state, err));
    }
    for (size_t i = 0; i < state->unreadable.entries.count; i++) {
        const char *missing = state->unreadable.entries.items[i].value;
        if (missing)
            return FAIL(err, ERR_NOT_FOUND, "cannot read a table that shares its folders: %s",
                        missing);
    }
    return OK;
}

status neighbours_in_folders(folder_search *search, reachable_files *live, error *err) {
    SCRATCH(work);
    search_state state = {.search = search,
                          .scope = &work,
                          .live = live,
                          .recent = {.scope = &work},
                          .history = {.scope = &work},
                          .recent_since_ms = INT64_MAX};
    reachable_files *const own[] = {&state.recent, &state.history};
    for (size_t i = 0; i < COUNT_OF(own); i++) {
        TRY(reachable_add(own[i], FILE_OTHER, search->metadata_file.uri, err));
        TRY(add_log(own[i], search->table, err));
    }
    TRY(judge_listed(&state, err));
    /* A catalog may leave some of the stored file's snapshots out of its reply. */
    if (!search->is_dropped)
        TRY(judge(&state, &(stored_file){.where = search->metadata_file}, err));
    return look_again(&state, err);
}
