/* The operations on an object store that take one request. Ranges are in object_range.c, listings
 * in object_list.c, and writes in object_upload.c. */
#include "storage/object.h"

#include "base/os.h"

status object_read(arena *scope, const storage *store, const location *file, size_t limit,
                   slice *contents, error *err) {
    http_response response;
    object_call call = {.method = "GET", .purpose = CALL_READ, .reply_limit = limit};
    TRY(object_send(scope, store, file, &call, &response, err));
    if (response.body.size > limit)
        return FAIL(err, ERR_LIMIT, "%s is over the size limit of %zu bytes", file->uri, limit);
    *contents = response.body;
    return OK;
}

status object_read_tail(arena *scope, const storage *store, const location *file, size_t size,
                        slice *contents, int64_t *file_size, error *err) {
    object_call call = {.method = "GET", .purpose = CALL_READ, .reply_limit = size};
    TRY_ALLOC(call.range = text_format(scope, "bytes=-%zu", size), err);
    http_response response;
    TRY(object_send(scope, store, file, &call, &response, err));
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

status object_stat(const storage *store, const location *file, stored_file *info, error *err) {
    *info = (stored_file){.where = *file};
    SCRATCH(scope);
    http_response response;
    object_call call = {.method = "HEAD", .purpose = CALL_READ};
    TRY(object_send(&scope, store, file, &call, &response, err));
    const char *length = pairs_get_any_case(&response.headers, "Content-Length");
    const char *modified = pairs_get_any_case(&response.headers, "Last-Modified");
    if (!slice_to_int64(slice_of(length), &info->size))
        return FAIL(err, ERR_MALFORMED, "%s came without its size", file->uri);
    if (!modified || !time_parse(modified, &info->modified_ms))
        info->modified_ms = os->wall_ms();
    return OK;
}

status object_remove(const storage *store, const location *file, error *err) {
    SCRATCH(scope);
    http_response response;
    return object_send(&scope, store, file, &(object_call){.method = "DELETE"}, &response, err);
}
