/* Enforces R1 (Committed) and R2 (Fresh): a table's state comes from one reply of its catalog to a
 * request sent during this call. The cache only spares the transfer or the parsing of a reply that
 * the catalog has just confirmed. */
#include "table/load.h"

#include "base/os.h"
#include "rest/features.h"
#include "rest/vending.h"
#include "table/verify.h"

static status describe_state(arena *kept, loaded_table *table, error *err) {
    const table_metadata *metadata = &table->reply.metadata;
    size_t count = metadata->previous_files.count;
    size_t first = count > MARK_MOST_SUPERSEDED ? count - MARK_MOST_SUPERSEDED : 0;
    fingerprint *log = NEW_ARRAY(kept, fingerprint, count - first);
    TRY_ALLOC(log, err);
    table->state = (table_state){metadata->uuid, table->metadata_file.uri,
                                 metadata->last_sequence_number, log, 0};
    SCRATCH(work);
    for (size_t i = first; i < count; i++) {
        location file;
        const char *text = metadata->previous_files.items[i];
        status parsed = location_parse(&work, text, &file, err);
        TRY_ALLOC(parsed != ERR_MEMORY, err);
        text = parsed == OK ? file.uri : text;
        fingerprint entry = fingerprint_of(text);
        bool repeats = table->state.log_size > 0 && log[table->state.log_size - 1] == entry;
        /* ClickHouse's writer may list a metadata file in that file's own log. */
        if (!repeats && !text_equal(text, table->state.location))
            log[table->state.log_size++] = entry;
    }
    return OK;
}

static status digest_reply(arena *kept, const load_request *request, loaded_table *table,
                           error *err) {
    TRY(vending_keep_fresh(kept, request->from, request->id, &table->reply, err));
    if (!table->reply.metadata_location)
        return FAIL(err, ERR_MALFORMED, "the reply of catalog '%s' has no metadata-location",
                    catalog_name(request->from));
    TRY(storage_locate(kept, &table->reply.store, table->reply.metadata_location,
                       &table->metadata_file, err));
    TRY_IN(verify_consistency(&table->reply.metadata, err), err,
           "the reply of catalog '%s' contradicts itself", catalog_name(request->from));
    return describe_state(kept, table, err);
}

static status refuse(const load_request *request, const http_response *response, error *err) {
    status result = catalog_explain(request->from, response, err);
    if (result == ERR_NOT_FOUND && catalog_is_view(request->from, request->id, request->due))
        return FAIL(
            err, ERR_NOT_FOUND,
            "it is a view in catalog '%s', not a table; name the tables that the view reads",
            catalog_name(request->from));
    if (result == ERR_NOT_FOUND)
        error_prefix(err, "no such table");
    return result;
}

/* Leaves `*out` NULL if the catalog must be asked for all snapshots instead. */
static status load(arena *scope, const load_request *request, bool all, const loaded_table **out,
                   error *err) {
    table_ref ref = {catalog_name(request->from), *request->id, all ? "all" : "refs", ABSENT};
    slice key = slice_of(table_ref_text(scope, &ref));
    TRY_ALLOC(key.data, err);
    const loaded_table *last = cache_get(request->owner->tables, key, scope);
    if (last && (request->unconditional || os->wall_ms() >= last->reply.keys_stale_at_ms))
        last = NULL;

    SCRATCH(kept);
    catalog_request get = {.method = "GET",
                           .route = ROUTE_TABLE,
                           .id = request->id,
                           .query = all ? NULL : "snapshots=refs",
                           .etag = last ? last->etag : NULL,
                           .wants_storage_keys = true,
                           .due = request->due};
    http_response response;
    TRY(catalog_send(&kept, request->from, &get, &response, err));
    if (last && response.code == 304 && get.etag) {
        *out = last;
        return OK;
    }
    if (response.code != 200)
        return refuse(request, &response, err);
    if (last && slice_equal(last->body, response.body) &&
        text_equal(last->etag, pairs_get_any_case(&response.headers, "ETag"))) {
        *out = last;
        return OK;
    }
    loaded_table *table = NEW(&kept, loaded_table);
    TRY_ALLOC(table, err);
    table->body = response.body;
    table->etag = pairs_get_any_case(&response.headers, "ETag");
    TRY(table_reply_parse(&kept, request->from, table->body, request->due, &table->reply, err));
    if (!all && !table->reply.metadata_location)
        return OK;
    TRY(digest_reply(&kept, request, table, err));
    TRY_ALLOC(cache_put(request->owner->tables, key, &kept, table, scope), err);
    *out = table;
    return OK;
}

status load_table(arena *scope, const load_request *request, const loaded_table **out, error *err) {
    bool all =
        request->all_snapshots || !catalog_serves_refs(request->from) ||
        text_equal(pairs_get(catalog_settings(request->from), "snapshot-loading-mode"), "all");
    *out = NULL;
    TRY(load(scope, request, all, out, err));
    if (*out)
        return OK;
    TRY(load(scope, request, true, out, err));
    catalog_note_broken_refs(request->from);
    return OK;
}
