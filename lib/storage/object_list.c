/* Lists the objects under a prefix, a page at a time. Orphan collection deletes
 * by what this reports, so an incomplete page is an error. */
#include "storage/object.h"

#include "base/map.h"
#include "base/url.h"
#include "base/xml.h"

static const size_t largest_page = 16 * MIB;

status listing_add_current(listing_page *page, error *err) {
    listed_object object = page->current;
    page->current = (listed_object){0};
    if (object.is_folder)
        return OK;
    /* A guessed time would make a young file look old enough to collect. */
    if (!object.key || object.modified_ms == 0)
        return FAIL(err, ERR_MALFORMED, "an entry has no key or no time");
    listed_object *slot = VECTOR_PUSH(page->scope, &page->objects);
    TRY_ALLOC(slot, err);
    *slot = object;
    return OK;
}

static status fetch_page(const storage *store, const location *folder, const char *token,
                         listing_page *into, error *err) {
    const char *prefix = text_format(into->scope, "%s%s", folder->path, *folder->path ? "/" : "");
    TRY_ALLOC(prefix, err);
    buf query = buf_make(into->scope, 8 * LOCATION_MOST_BYTES);
    const object_protocol *protocol = protocol_of(folder);
    protocol->write_listing_query(&query, prefix, token);
    object_call call = {.method = "GET", .reply_limit = largest_page, .on_bucket = true};
    TRY(buf_finish(&query, "the listing's query", &call.query, err));
    http_response response;
    TRY(object_send(into->scope, store, folder, &call, &response, err));
    TRY_IN(xml_walk(response.body, protocol->read_listing, into, err), err, "the listing of %s",
           folder->uri);
    if (!into->complete || (into->truncated && !into->next_token))
        return FAIL(err, ERR_MALFORMED, "the listing of %s is incomplete", folder->uri);
    return OK;
}

static status visit_object(const listing_page *from, const listed_object *object,
                           const location *folder, storage_visitor visit, void *context,
                           error *err) {
    buf uri = buf_make(from->scope, 2 * LOCATION_MOST_BYTES);
    buf_format(&uri, "%s%s/", storage_drivers[folder->store]->scheme, folder->bucket);
    if (!from->encoded)
        buf_text(&uri, object->key);
    else if (!url_decode(&uri, slice_of(object->key), true))
        return FAIL(err, ERR_MALFORMED, "the listing of %s has a badly encoded key", folder->uri);
    TRY(buf_check(&uri, "a listed key", err));
    stored_file file = {.size = object->size, .modified_ms = object->modified_ms};
    status parsed = location_parse(from->scope, uri.data, &file.where, err);
    if (parsed == ERR_MEMORY)
        return parsed;
    /* Folder markers, and keys that no location can name, are not files of a table. */
    if (parsed != OK || !slice_equal(slice_of(file.where.uri), buf_contents(&uri)) ||
        !location_below(folder, &file.where))
        return OK;
    return visit(context, &file, err);
}

status object_list(const storage *store, const location *folder, storage_visitor visit,
                   void *context, error *err) {
    SCRATCH(listing);
    map tokens = {0};
    for (const char *token = NULL;;) {
        SCRATCH(scope);
        listing_page next = {.scope = &scope};
        TRY(fetch_page(store, folder, token, &next, err));
        for (size_t i = 0; i < next.objects.count; i++)
            TRY(visit_object(&next, &next.objects.items[i], folder, visit, context, err));
        if (!next.truncated)
            return OK;
        if (map_find(&tokens, slice_of(next.next_token)))
            return FAIL(err, ERR_MALFORMED, "the listing of %s repeats a page", folder->uri);
        TRY_ALLOC(token = text_copy(&listing, next.next_token), err);
        TRY_ALLOC(map_insert(&listing, &tokens, slice_of(token)), err);
    }
}
