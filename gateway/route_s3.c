/* The read-only part of S3 that ClickHouse's Iceberg reader uses. It lists FOLDER/metadata/, finds
 * one metadata file, and follows that to the manifest list, the manifests and the data files.
 *
 * Enforces the half of G3 (Only that snapshot) that says which files are served. A key is never
 * made into a path: it is looked up among the snapshot's files, and the path is the manifest's. */
#include "gateway/routes.h"

#include "clickhouse/faults.h"
#include "gateway/derive/footer.h"
#include "gateway/derive/object_key.h"

#include <inttypes.h>
#include <openssl/crypto.h>

/* Nothing that is served ever changes, so its age says nothing. */
#define MODIFIED_HTTP "Wed, 01 Jan 2020 00:00:00 GMT"
#define MODIFIED_ISO "2020-01-01T00:00:00.000Z"

enum {
    UNKNOWN_METADATA_BYTES = 32 * 1024 * 1024
};

typedef struct {
    gateway *self;
    arena *scope;
    const gateway_request *request;
    httpd_reply *reply;
    open_view opened;
} s3_call;

static status list_metadata(s3_call *call, const char *prefix, error *err) {
    const snapshot_view *view = call->opened.view;
    buf body = buf_make(call->scope, MIB);
    bool listed = text_starts_with(view->metadata.key, prefix);
    buf_format(&body,
               "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<ListBucketResult><Name>%s</Name>"
               "<KeyCount>%d</KeyCount><IsTruncated>false</IsTruncated>",
               call->opened.pin->bucket.text, listed);
    if (listed)
        buf_format(&body,
                   "<Contents><Key>%s</Key><LastModified>" MODIFIED_ISO "</LastModified>"
                   "<ETag>\"%s\"</ETag><Size>%zu</Size></Contents>",
                   view->metadata.key, view->metadata.etag.text, view->metadata.bytes.size);
    buf_text(&body, "</ListBucketResult>");
    return reply_with(call->scope, "application/xml", &body, call->reply, err);
}

/* Sets the status and the headers, and gives the range that the body must hold. */
static status begin_object(s3_call *call, const fingerprint *etag, int64_t size, byte_range *range,
                           error *err) {
    httpd_reply *reply = call->reply;
    arena *scope = call->scope;
    TRY(request_range(pairs_get_any_case(&call->request->raw->headers, "Range"), size, range, err));
    reply->code = range->is_partial ? 206 : 200;
    reply->content_type = "application/octet-stream";
    TRY_ALLOC(pairs_add(scope, &reply->headers, "ETag", text_format(scope, "\"%s\"", etag->text)) &&
                  pairs_add(scope, &reply->headers, "Last-Modified", MODIFIED_HTTP),
              err);
    if (range->is_partial)
        TRY_ALLOC(pairs_add(scope, &reply->headers, "Content-Range",
                            text_format(scope, "bytes %" PRId64 "-%" PRId64 "/%" PRId64,
                                        range->offset, range->offset + range->size - 1, size)),
                  err);
    return OK;
}

static status serve_derived(s3_call *call, const derived_file *file, error *err) {
    byte_range range;
    TRY(begin_object(call, &file->etag, (int64_t)file->bytes.size, &range, err));
    slice part = {file->bytes.data + range.offset, (size_t)range.size};
    TRY_ALLOC(httpd_add_part(call->scope, call->reply, part), err);
    return OK;
}

static status footer_of(s3_call *call, const served_file *file, const cached_file *stored,
                        const derived_footer **out, error *err) {
    slice key = slice_of(file->etag.text);
    if ((*out = cache_get(call->self->footers, key, call->scope)))
        return OK;
    SCRATCH(contents);
    derived_footer *made = NEW(&contents, derived_footer);
    TRY_ALLOC(*out = made, err);
    TRY_IN(footer_derive(&contents, call->self->bytes, stored, &call->opened.view->shown, file,
                         made, err),
           err, "%s", stored->where.uri);
    TRY_ALLOC(cache_put(call->self->footers, key, &contents, made, call->scope), err);
    return OK;
}

static status serve_stored(s3_call *call, const served_file *file, error *err) {
    byte_range range;
    TRY(begin_object(call, &file->etag, file->shown_size, &range, err));
    if (call->request->is_head) {
        call->reply->size = range.size;
        return OK;
    }
    cached_file *stored = NEW(call->scope, cached_file);
    const char *origin = text_format(call->scope, "%s %" PRId64,
                                     call->opened.view->shown.identity.text, file->added_by);
    TRY_ALLOC(stored && origin, err);
    *stored = (cached_file){.store = call->opened.store, .size = file->size, .origin = origin};
    TRY(storage_locate(call->scope, stored->store, file->path, &stored->where, err));

    const derived_footer *tail = &(derived_footer){file->size, slice_of("")};
    if (file->footer != FOOTER_AS_STORED)
        TRY(footer_of(call, file, stored, &tail, err));
    int64_t end = range.offset + range.size;
    int64_t split = range.offset > tail->offset ? range.offset : tail->offset;
    slice suffix = {0};
    if (end > split)
        suffix = (slice){tail->bytes.data + (split - tail->offset), (size_t)(end - split)};
    if (range.offset < tail->offset)
        return byte_cache_reply(call->self->bytes, call->scope, stored, range.offset,
                                range.size - (int64_t)suffix.size, suffix, call->reply, err);
    TRY_ALLOC(httpd_add_part(call->scope, call->reply, suffix), err);
    return OK;
}

/* Replaces a key that spells out a path with the one under which that file would be shown. */
static status key_by_path(const s3_call *call, const char **key, error *err) {
    const char *hex = *key + strlen(BY_PATH_FOLDER "/"), *shown = NULL;
    const char *base = call->opened.view->shown.location;
    char *path = arena_zeroed(call->scope, strlen(hex) + 1, 1);
    location where;
    TRY_ALLOC(path, err);
    if (!OPENSSL_hexstr2buf_ex((unsigned char *)path, strlen(hex), NULL, hex, '\0') ||
        location_parse(call->scope, path, &where, &(error){0}) != OK)
        return OK;
    TRY(shown_path(call->scope, base, path, &where, &shown, err));
    TRY_ALLOC(*key = object_key(call->scope, shown + strlen(base)), err);
    return OK;
}

static status serve_object(s3_call *call, const char *asked, error *err) {
    const snapshot_view *view = call->opened.view;
    const char *folder = call->opened.pin->folder;
    const char *key =
        object_key(call->scope, asked + (text_starts_with(asked, folder) ? strlen(folder) : 0));
    TRY_ALLOC(key, err);
    if (text_starts_with(key, BY_PATH_FOLDER "/"))
        TRY(key_by_path(call, &key, err));
    if (text_equal(asked, view->metadata.key))
        return serve_derived(call, &view->metadata, err);
    if (text_equal(key, view->list.key))
        return serve_derived(call, &view->list, err);
    const derived_file *derived = NULL;
    const served_file *file = NULL;
    TRY(snapshot_view_find(call->scope, &call->opened.source, view, key, &derived, &file, err));
    if (derived)
        return serve_derived(call, derived, err);
    if (file)
        return serve_stored(call, file, err);
    return FAIL(err, ERR_DENIED, "the snapshot has no file %s", key);
}

static status check_reader(const s3_call *call, error *err) {
    const snapshot_view *view = call->opened.view;
    int32_t version =
        reader_version(pairs_get_any_case(&call->request->raw->headers, "User-Agent"));
    if (view->has_vectors && version <= LAST_READER_WITHOUT_VECTORS)
        return fault_refuse(FAULT_OLD_READER, "a deletion vector", err);
    if (view->old_reader_obstacle && version <= LAST_OLD_READER)
        return fault_refuse(FAULT_OLD_READER, view->old_reader_obstacle, err);
    return OK;
}

status route_s3(gateway *self, arena *scope, const gateway_request *request, httpd_reply *reply,
                error *err) {
    s3_call call = {.self = self, .scope = scope, .request = request, .reply = reply};
    slice bucket = {request->path + 1, strcspn(request->path + 1, "/")};
    const char *key = bucket.data + bucket.size + (bucket.data[bucket.size] == '/');
    const char *wanted = *key ? key : pairs_text(&request->query, "prefix", "");
    status opened = views_open(self->views, scope, bucket, (slice){wanted, strcspn(wanted, "/")},
                               &call.opened, err);
    /* A database's first request is a HEAD, whose refusal could not say why. The GET that follows
     * will. The size is past any real one, so that no file is cut short if that GET succeeds. */
    if (opened != OK && request->is_head && text_ends_with(key, ".metadata.json")) {
        byte_range range;
        TRY(begin_object(&call, &(fingerprint){"refused"}, UNKNOWN_METADATA_BYTES, &range, err));
        reply->size = range.size;
        return OK;
    }
    TRY(opened);
    /* For the same reason, only a GET is refused for the reader's age. */
    if (!request->is_head)
        TRY_IN(check_reader(&call, err), err, "%s", call.opened.pin->table);
    TRY_IN(*key ? serve_object(&call, key, err) : list_metadata(&call, wanted, err), err, "%s",
           call.opened.pin->table);
    return OK;
}
