/* Enforces R7 (Confined) for files: nothing outside the allowed locations is read, written, listed
 * or deleted, and storage_locate is the gate for what is rendered. */
#include "storage/storage.h"

#include "base/file.h"
#include "storage/s3.h"

#include <errno.h>
#include <stdlib.h>
#include <strings.h>

storage storage_from_properties(const pairs *properties) {
    const char *endpoint = getenv("AWS_ENDPOINT_URL_S3");
    if (!endpoint || !*endpoint)
        endpoint = getenv("AWS_ENDPOINT_URL");
    storage store = {
        .s3 = {.endpoint =
                   pairs_text(properties, "s3.endpoint", endpoint && *endpoint ? endpoint : NULL),
               .identity = {pairs_get(properties, "s3.access-key-id"),
                            pairs_get(properties, "s3.secret-access-key"),
                            pairs_get(properties, "s3.session-token"),
                            pairs_text(properties, "s3.region",
                                       pairs_get(properties, "client.region"))},
               .virtual_hosts = !pairs_bool(properties, "s3.path-style-access", true)},
        .gcs = {.endpoint = pairs_get(properties, "gcs.service.host"),
                .identity = {pairs_get(properties, "gcs.access-key-id"),
                             pairs_get(properties, "gcs.secret-access-key"), NULL, "auto"},
                .bearer_token = pairs_get(properties, "gcs.oauth2.token")}};
    aws_identity_complete(&store.s3.identity);
    return store;
}

status storage_check_properties(const pairs *properties, const char *source, error *err) {
    static const char *const known[] = {
        "s3.endpoint",           "s3.region",        "client.region",
        "s3.path-style-access",  "s3.access-key-id", "s3.secret-access-key",
        "s3.session-token",      "gcs.service.host", "gcs.access-key-id",
        "gcs.secret-access-key", "gcs.oauth2.token"};
    for (size_t i = 0; i < properties->count; i++) {
        const char *key = properties->items[i].key, *nearest = NULL;
        size_t best = 0;
        bool is_known = false;
        for (size_t k = 0; k < COUNT_OF(known); k++) {
            is_known |= text_equal(key, known[k]);
            nearest = text_is_nearer(key, known[k], &best) ? known[k] : nearest;
        }
        if (!is_known)
            return nearest ? FAIL(err, ERR_INVALID, "%s has no key '%s'; did you mean '%s'?",
                                  source, key, nearest)
                           : FAIL(err, ERR_INVALID, "%s has no key '%s'", source, key);
    }
    const char *style = pairs_text(properties, "s3.path-style-access", "true");
    if (strcasecmp(style, "true") != 0 && strcasecmp(style, "false") != 0)
        return FAIL(err, ERR_INVALID, "%s s3.path-style-access takes true or false, not '%s'",
                    source, style);
    return OK;
}

static status confine(const storage *store, const location *file, error *err) {
    for (size_t i = 0; i < store->allowed.count; i++)
        if (location_below(&store->allowed.items[i], file))
            return OK;
    return FAIL(err, ERR_DENIED,
                "%s is outside the allowed locations; if it is trusted, add its folder to "
                "allowed-locations",
                file->uri);
}

status storage_locate(arena *scope, const storage *store, const char *text, location *out,
                      error *err) {
    TRY(location_parse(scope, text, out, err));
    return confine(store, out, err);
}

status storage_read(arena *scope, const storage *store, const location *file, size_t limit,
                    slice *contents, error *err) {
    TRY(confine(store, file, err));
    if (file->store == STORE_FILE)
        return file_read(scope, file->path, limit, contents, err);
    http_response response;
    TRY(s3_send(scope, store, file, &(s3_call){.method = "GET", .reply_limit = limit}, &response,
                err));
    if (response.body.size > limit)
        return FAIL(err, ERR_LIMIT, "%s is over the size limit of %zu bytes", file->uri, limit);
    *contents = response.body;
    return OK;
}

static status read_object_tail(arena *scope, const storage *store, const location *file,
                               size_t size, slice *contents, int64_t *file_size, error *err) {
    s3_call call = {.method = "GET", .reply_limit = size};
    TRY_ALLOC(call.range = text_format(scope, "bytes=-%zu", size), err);
    http_response response;
    TRY(s3_send(scope, store, file, &call, &response, err));
    size_t got = response.code == 416 ? 0 : response.body.size; /* 416: an empty object */
    *file_size = (int64_t)got;
    const char *range = pairs_get_any_case(&response.headers, "Content-Range");
    const char *total = range ? strrchr(range, '/') : NULL;
    if (response.code == 206 && !(total && slice_to_int64(slice_of(total + 1), file_size)))
        return FAIL(err, ERR_MALFORMED, "%s came without its size", file->uri);
    size_t wanted = (uint64_t)*file_size < size ? (size_t)*file_size : size;
    if (*file_size < 0 || got < wanted)
        return FAIL(err, ERR_MALFORMED, "the end of %s came incomplete", file->uri);
    *contents = (slice){response.body.data + got - wanted, wanted};
    return OK;
}

status storage_read_tail(arena *scope, const storage *store, const location *file, size_t size,
                         slice *contents, int64_t *file_size, error *err) {
    TRY(confine(store, file, err));
    if (file->store != STORE_FILE)
        return read_object_tail(scope, store, file, size, contents, file_size, err);
    stored_file info;
    TRY(storage_stat(store, file, &info, err));
    *file_size = info.size;
    size = (uint64_t)info.size < size ? (size_t)info.size : size;
    TRY(file_read_range(scope, file->path, info.size - (int64_t)size, size, contents, err));
    if (contents->size != size)
        return FAIL(err, ERR_IO, "%s changed while it was being read", file->uri);
    return OK;
}

status storage_stat(const storage *store, const location *file, stored_file *info, error *err) {
    TRY(confine(store, file, err));
    *info = (stored_file){.where = *file};
    if (file->store == STORE_FILE) {
        file_info found = {0};
        int result = os->stat(file->path, &found);
        TRY(file_check(result == 0 && found.is_folder ? -EISDIR : result, "find", file->path, err));
        info->size = found.size;
        info->modified_ms = found.modified_ms;
        return OK;
    }
    SCRATCH(scope);
    http_response response;
    TRY(s3_send(&scope, store, file, &(s3_call){.method = "HEAD"}, &response, err));
    const char *length = pairs_get_any_case(&response.headers, "Content-Length");
    const char *modified = pairs_get_any_case(&response.headers, "Last-Modified");
    if (!slice_to_int64(slice_of(length), &info->size))
        return FAIL(err, ERR_MALFORMED, "%s came without its size", file->uri);
    if (!modified || !time_parse(modified, &info->modified_ms))
        info->modified_ms = os->wall_ms();
    return OK;
}

status storage_create(const storage *store, const location *file, slice contents, error *err) {
    TRY(confine(store, file, err));
    if (file->store == STORE_FILE)
        return file_create(file->path, contents, err);
    SCRATCH(scope);
    http_response response;
    return s3_send(&scope, store, file, &(s3_call){.method = "PUT", .body = contents}, &response,
                   err);
}

status storage_delete(const storage *store, const location *file, error *err) {
    TRY(confine(store, file, err));
    if (*file->path == '\0')
        return FAIL(err, ERR_INVALID, "%s is a bucket, not a file", file->uri);
    SCRATCH(scope);
    http_response response;
    status result =
        file->store == STORE_FILE
            ? file_check(os->remove(file->path), "delete", file->path, err)
            : s3_send(&scope, store, file, &(s3_call){.method = "DELETE"}, &response, err);
    return result == ERR_NOT_FOUND ? OK : result;
}

typedef struct {
    const location *folder;
    storage_visitor visit;
    void *context;
    error *err;
    status result;
} folder_walk;

static status list_folder(const location *folder, storage_visitor visit, void *context, error *err);

static bool on_folder_entry(void *context, const char *name, const file_info *info) {
    folder_walk *walk = context;
    if (info->is_link)
        return true;
    SCRATCH(scope);
    stored_file file = {.size = info->size, .modified_ms = info->modified_ms};
    walk->result = location_join(&scope, walk->folder, name, &file.where, walk->err);
    if (walk->result == OK)
        walk->result = info->is_folder
                           ? list_folder(&file.where, walk->visit, walk->context, walk->err)
                           : walk->visit(walk->context, &file, walk->err);
    return walk->result == OK;
}

static status list_folder(const location *folder, storage_visitor visit, void *context,
                          error *err) {
    folder_walk walk = {folder, visit, context, err, OK};
    int result = os->list(folder->path, on_folder_entry, &walk);
    TRY(walk.result);
    return file_check(result == -ENOENT ? 0 : result, "list", folder->path, err);
}

status storage_list(const storage *store, const location *folder, storage_visitor visit,
                    void *context, error *err) {
    TRY(confine(store, folder, err));
    return folder->store == STORE_FILE ? list_folder(folder, visit, context, err)
                                       : s3_list(store, folder, visit, context, err);
}
