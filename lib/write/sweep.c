/* Stored form: the property icefence.sweep.active.UUID = "v1 NEWEST-MODIFIED-MS VOID-AT-MS" is a
 * notice, and icefence.sweep.last changes whenever a notice comes or goes. */
#include "write/sweep.h"

#include "base/os.h"
#include "base/parallel.h"
#include "base/random.h"
#include "format/manifest.h"
#include "write/journal.h"
#include "write/request.h"
#include "write/staging.h"

#include <inttypes.h>

#define NOTICE_PREFIX "icefence.sweep.active."
#define LAST_SWEEP_PROPERTY "icefence.sweep.last"

enum {
    NOTICE_TIMEOUT_MS = 30 * 1000,
    NOTICE_TRIES = 10
};

typedef struct {
    int64_t newest_modified_ms;
    int64_t void_at_ms;
} notice;

/* One that cannot be read covers every file, until someone removes it. */
static status parse_notice(arena *scope, const char *text, notice *out, error *err) {
    text_list words = {0};
    TRY_ALLOC(text_split(scope, text, ' ', &words), err);
    if (words.count != 3 || !text_equal(words.items[0], "v1") ||
        !slice_to_int64(slice_of(words.items[1]), &out->newest_modified_ms) ||
        !slice_to_int64(slice_of(words.items[2]), &out->void_at_ms))
        *out = (notice){INT64_MAX, INT64_MAX};
    return OK;
}

static status send_change(const resolved_table *table, const char *body, error *err) {
    catalog_request request = {.method = "POST",
                               .route = ROUTE_TABLE,
                               .id = &table->ref.id,
                               .body = slice_of(body),
                               .repeatable = true,
                               .due = deadline_in(NOTICE_TIMEOUT_MS)};
    for (int attempt = 0;; attempt++) {
        SCRATCH(scope);
        http_response response;
        TRY(catalog_send(&scope, table->catalog, &request, &response, err));
        if (response.code == 200)
            return OK;
        status result = catalog_explain(table->catalog, &response, err);
        /* A catalog may give up on a busy table, though only the uuid is asserted. */
        if (result != ERR_CONFLICT || attempt + 1 == NOTICE_TRIES ||
            !sleep_before(request.due, backoff_ms(attempt, 10, 1000)))
            return result;
    }
}

static status change_notices(arena *scope, const resolved_table *table, pairs *added,
                             const text_list *removed, error *err) {
    TRY_ALLOC(pairs_add(scope, added, LAST_SWEEP_PROPERTY, text_copy(scope, uuid_v4().text)), err);
    commit_request request = request_make(scope);
    request_require(&request, "assert-table-uuid");
    request_set_text(&request, "uuid", table->metadata->uuid);
    request_update(&request, "set-properties");
    request_set(&request, "updates", json_from_pairs(scope, added));
    if (removed->count) {
        request_update(&request, "remove-properties");
        request_set(&request, "removals",
                    request_text_array(scope, removed->items, removed->count));
    }
    const char *body = NULL;
    TRY(request_finish(&request, &table->ref.id, &body, err));
    return send_change(table, body, err);
}

status sweep_begin(arena *scope, const resolved_table *table, int64_t newest_modified_ms,
                   sweep *out, error *err) {
    out->due = deadline_in(SWEEP_LEASE_MS - SWEEP_CLOCK_MARGIN_MS);
    int64_t now_ms = os->wall_ms();
    text_list stale = {0};
    const pairs *properties = &table->metadata->properties;
    for (size_t i = 0; i < properties->count; i++) {
        notice old = {.void_at_ms = INT64_MAX};
        if (text_starts_with(properties->items[i].key, NOTICE_PREFIX))
            TRY(parse_notice(scope, properties->items[i].value, &old, err));
        if (old.void_at_ms < now_ms - SWEEP_CLOCK_MARGIN_MS)
            TRY_ALLOC(text_list_add(scope, &stale, properties->items[i].key), err);
    }
    pairs added = {0};
    out->key = text_format(scope, NOTICE_PREFIX "%s", uuid_v4().text);
    TRY_ALLOC(pairs_add(scope, &added, out->key,
                        text_format(scope, "v1 %" PRId64 " %" PRId64, newest_modified_ms,
                                    now_ms + SWEEP_LEASE_MS)),
              err);
    TRY_IN(change_notices(scope, table, &added, &stale, err), err, "cannot announce the deletions");
    return OK;
}

status sweep_end(const resolved_table *table, const sweep *begun, error *err) {
    SCRATCH(scope);
    pairs added = {0};
    text_list removed = {0};
    TRY_ALLOC(text_list_add(&scope, &removed, begun->key), err);
    TRY_IN(change_notices(&scope, table, &added, &removed, err), err,
           "cannot withdraw the table property %s", begun->key);
    return OK;
}

typedef struct {
    arena *scope;
    const storage *store;
    const map *known;
    map *keep;
} flight_search;

/* Ours are named UUID-mN.avro, and only ours follow this protocol. */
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

status sweep_files_in_flight(arena *scope, const client *from, const resolved_table *table,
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
    /* An object's own time has whole seconds, and so is never later than its time in a listing. */
    if (info.modified_ms <= review->covered_until_ms)
        return FAIL(err, ERR_CONFLICT,
                    "%s is as old as files that are being deleted as orphans; try again when "
                    "'icefence gc' has finished",
                    file->uri);
    return OK;
}

status sweep_check(const table_metadata *before, const table_metadata *now, const storage *store,
                   const location_list *files, error *err) {
    SCRATCH(scope);
    file_review review = {store, files, INT64_MIN};
    bool swept = !text_equal(pairs_get(&before->properties, LAST_SWEEP_PROPERTY),
                             pairs_get(&now->properties, LAST_SWEEP_PROPERTY));
    for (size_t i = 0; i < now->properties.count; i++) {
        const pair *property = &now->properties.items[i];
        if (!text_starts_with(property->key, NOTICE_PREFIX))
            continue;
        notice active;
        TRY(parse_notice(&scope, property->value, &active, err));
        swept = true;
        if (active.void_at_ms > os->wall_ms() &&
            active.newest_modified_ms > review.covered_until_ms)
            review.covered_until_ms = active.newest_modified_ms;
    }
    if (!swept)
        return OK;
    return parallel_for(&scope, files->count, PARALLEL_MOST_THREADS, review_file, &review, err);
}
