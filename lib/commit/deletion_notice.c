/* Stored form: the property icefence.sweep.active.UUID = "v1 NEWEST-MODIFIED-MS VOID-AT-MS" is a
 * notice, and icefence.sweep.last changes whenever a notice comes or goes. Posting and withdrawing
 * are metadata commits. */
#include "commit/deletion_notice.h"

#include "base/os.h"
#include "base/parallel.h"
#include "base/random.h"
#include "commit/journal.h"
#include "commit/metadata_commit.h"
#include "commit/staging.h"
#include "iceberg/manifest/manifest.h"

#include <inttypes.h>

#define NOTICE_PREFIX "icefence.sweep.active."
#define LAST_CHANGE_PROPERTY "icefence.sweep.last"

enum {
    NOTICE_TIMEOUT_MS = 30 * 1000,
    NOTICE_TRIES = 10
};

typedef struct {
    int64_t newest_modified_ms;
    int64_t void_at_ms;
} notice;

/* A notice that cannot be read covers every file, until someone removes it. */
static status parse_notice(arena *scope, const char *text, notice *out, error *err) {
    text_list words = {0};
    TRY_ALLOC(text_split(scope, text, ' ', &words), err);
    if (words.count != 3 || !text_equal(words.items[0], "v1") ||
        !slice_to_int64(slice_of(words.items[1]), &out->newest_modified_ms) ||
        !slice_to_int64(slice_of(words.items[2]), &out->void_at_ms))
        *out = (notice){INT64_MAX, INT64_MAX};
    return OK;
}

/* Posts the notice `key`, or without a value withdraws it. */
typedef struct {
    const char *key;
    const char *value;
    text_list removed;
} notice_change;

static status build(void *context, const resolved_table *table, commit_request *request,
                    error *err) {
    (void)table;
    const notice_change *change = context;
    arena *scope = request->scope;
    pairs added = {0};
    TRY_ALLOC((!change->value || pairs_add(scope, &added, change->key, change->value)) &&
                  pairs_add(scope, &added, LAST_CHANGE_PROPERTY, text_copy(scope, uuid_v4().text)),
              err);
    request_update(request, "set-properties");
    request_set(request, "updates", json_from_pairs(scope, &added));
    if (change->removed.count) {
        request_update(request, "remove-properties");
        request_set(request, "removals",
                    request_text_array(scope, change->removed.items, change->removed.count));
    }
    return OK;
}

static bool is_applied(void *context, const table_metadata *table) {
    const notice_change *change = context;
    return (pairs_get(&table->properties, change->key) != NULL) == (change->value != NULL);
}

static const metadata_operation notice_operation = {
    .name = "deletion notice", .build = build, .is_applied = is_applied};

/* An unknown outcome is a plain failure here: nothing is deleted, and a notice runs out by itself.
 * A catalog may answer 409 on a busy table, though only the uuid is asserted. */
static status commit_change(client *from, const resolved_table *table, notice_change *change,
                            error *err) {
    SCRATCH(scope);
    metadata_commit commit = {.operation = &notice_operation,
                              .context = change,
                              .table = table,
                              .run = {.client = from,
                                      .catalog = table->catalog,
                                      .table = table->ref,
                                      .due = deadline_in(NOTICE_TIMEOUT_MS),
                                      .request_timeout_ms = NOTICE_TIMEOUT_MS,
                                      .machine.policy = {.min_wait_ms = 10,
                                                         .max_wait_ms = 1000,
                                                         .most_rebuilds = NOTICE_TRIES - 1}}};
    status result = metadata_commit_run(&scope, &commit, err);
    return result == ERR_UNKNOWN ? (err->code = ERR_FENCED) : result;
}

status notice_post(arena *scope, client *from, const resolved_table *table,
                   int64_t newest_modified_ms, deletion_notice *out, error *err) {
    out->due = deadline_in(NOTICE_LEASE_MS - NOTICE_CLOCK_MARGIN_MS);
    int64_t now_ms = os->wall_ms();
    notice_change change = {0};
    const pairs *properties = &table->metadata->properties;
    for (size_t i = 0; i < properties->count; i++) {
        notice old = {.void_at_ms = INT64_MAX};
        if (text_starts_with(properties->items[i].key, NOTICE_PREFIX))
            TRY(parse_notice(scope, properties->items[i].value, &old, err));
        if (old.void_at_ms < now_ms - NOTICE_CLOCK_MARGIN_MS)
            TRY_ALLOC(text_list_add(scope, &change.removed, properties->items[i].key), err);
    }
    out->key = change.key = text_format(scope, NOTICE_PREFIX "%s", uuid_v4().text);
    change.value =
        text_format(scope, "v1 %" PRId64 " %" PRId64, newest_modified_ms, now_ms + NOTICE_LEASE_MS);
    TRY_ALLOC(change.key && change.value, err);
    out->client = from;
    TRY_IN(commit_change(from, table, &change, err), err, "cannot announce the deletions");
    return OK;
}

status notice_withdraw(const resolved_table *table, const deletion_notice *begun, error *err) {
    SCRATCH(scope);
    notice_change change = {.key = begun->key};
    TRY_ALLOC(text_list_add(&scope, &change.removed, begun->key), err);
    TRY_IN(commit_change(begun->client, table, &change, err), err,
           "cannot withdraw the table property %s", begun->key);
    return OK;
}

typedef struct {
    arena *scope;
    const storage *store;
    const map *known;
    map *keep;
} flight_search;

/* Only icefence's writers look for notices, and their manifests are named UUID-mN.avro. */
static bool named_like_a_manifest(const char *uri) {
    const char *dash = strrchr(uri, '-');
    return dash && dash[1] == 'm' && text_ends_with(uri, ".avro");
}

static status on_metadata_file(void *context, const stored_file *file, error *err) {
    flight_search *search = context;
    if (!named_like_a_manifest(file->where.uri) ||
        map_find(search->known, slice_of(file->where.uri)))
        return OK;
    SCRATCH(scope);
    slice contents;
    manifest parsed;
    manifest_file row = manifest_file_make();
    row.path = file->where.uri;
    row.added_snapshot_id = row.sequence_number = row.min_sequence_number = 0;
    status result =
        storage_read(&scope, search->store, &file->where, MANIFEST_MOST_BYTES, &contents, err);
    if (result == OK)
        result = manifest_parse(&scope, contents, &row, MANIFEST_NO_STATS, &parsed, err);
    /* Gone, or still being written: in which case its writer has yet to look for the notice. */
    if (result == ERR_NOT_FOUND || result == ERR_MALFORMED)
        return OK;
    TRY(result);
    for (size_t i = 0; i < parsed.count; i++) {
        location named;
        if (parsed.entries[i].status != ENTRY_ADDED)
            continue;
        TRY(location_parse(search->scope, parsed.entries[i].file.path, &named, err));
        TRY_ALLOC(map_insert(search->scope, search->keep, slice_of(named.uri)), err);
    }
    return OK;
}

status notice_files_in_flight(arena *scope, const client *from, const resolved_table *table,
                              const map *known, map *keep, error *err) {
    TRY(journal_unsettled_files(scope, from->state_dir, keep, err));
    table_folders folders;
    TRY(table_folders_of(scope, table->reply, &folders, err));
    flight_search search = {scope, &table->store, known, keep};
    return storage_list(&table->store, &folders.metadata, on_metadata_file, &search, err);
}

typedef struct {
    const storage *store;
    const location_list *files;
    int64_t covered_until_ms;
} file_review;

static status review_file(void *context, size_t index, arena *scope, error *err) {
    (void)scope;
    const file_review *review = context;
    const location *file = &review->files->items[index];
    stored_file info;
    TRY(storage_stat(review->store, file, &info, err));
    /* The deleter had this time from a listing. Ours is cut to whole seconds, so it errs towards
     * waiting. */
    if (info.modified_ms <= review->covered_until_ms)
        return FAIL(err, ERR_CONFLICT,
                    "%s is as old as files that are being deleted as orphans; try again when "
                    "'icefence gc' has finished",
                    file->uri);
    return OK;
}

status notice_check(const table_metadata *before, const table_metadata *now, const storage *store,
                    const location_list *files, error *err) {
    SCRATCH(scope);
    file_review review = {store, files, INT64_MIN};
    bool changed = !text_equal(pairs_get(&before->properties, LAST_CHANGE_PROPERTY),
                               pairs_get(&now->properties, LAST_CHANGE_PROPERTY));
    for (size_t i = 0; i < now->properties.count; i++) {
        const pair *property = &now->properties.items[i];
        if (!text_starts_with(property->key, NOTICE_PREFIX))
            continue;
        notice active;
        TRY(parse_notice(&scope, property->value, &active, err));
        changed = true;
        if (active.void_at_ms > os->wall_ms() &&
            active.newest_modified_ms > review.covered_until_ms)
            review.covered_until_ms = active.newest_modified_ms;
    }
    if (!changed)
        return OK;
    return parallel_for(&scope, files->count, PARALLEL_MOST_THREADS, review_file, &review, err);
}
