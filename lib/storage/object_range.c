/* Streams a range of an object to a sink. The read keeps the offset of the next byte that the sink
 * is owed. After a broken connection it asks for the rest, and every reply is placed by its own
 * Content-Range, so the sink gets each byte once even from a store that ignores ranges. */
#include "storage/object.h"

#include "base/trace.h"

#include <inttypes.h>

typedef struct {
    byte_sink sink;
    int64_t next; /* the first byte that the sink has not had */
    int64_t end;
    arena *scope;
    const char *etag; /* of the first reply */
    http_response response;
    int64_t position; /* in the object, of the reply's next byte; -1 before its first */
    bool sink_failed;
} range_read;

/* Reads "bytes FIRST-LAST/SIZE". The size stays as it is if the store wrote "*". */
static bool parse_content_range(const char *text, int64_t *first, int64_t *object_size) {
    if (!text || !text_starts_with(text, "bytes "))
        return false;
    text += strlen("bytes ");
    const char *slash = strchr(text, '/');
    return slash && slice_to_int64((slice){text, strcspn(text, "-")}, first) &&
           (text_equal(slash, "/*") || slice_to_int64(slice_of(slash + 1), object_size));
}

static status ends_early(const range_read *read, error *err) {
    return FAIL(err, ERR_MALFORMED, "the file ends before byte %" PRId64, read->end);
}

/* Finds where in the object a reply starts, and checks that it can continue the read. */
static status begin_reply(range_read *read, error *err) {
    const pairs *headers = &read->response.headers;
    int64_t first = 0, object_size = INT64_MAX;
    if (read->response.code != 206)
        slice_to_int64(slice_of(pairs_get_any_case(headers, "Content-Length")), &object_size);
    else if (!parse_content_range(pairs_get_any_case(headers, "Content-Range"), &first,
                                  &object_size) ||
             first > read->next)
        return FAIL(err, ERR_MALFORMED, "the store sent another range than was asked for");
    if (object_size < read->end)
        return ends_early(read, err);
    const char *etag = pairs_get_any_case(headers, "ETag");
    if (etag && read->etag && !text_equal(etag, read->etag))
        return FAIL(err, ERR_MALFORMED, "the file changed while it was being read");
    if (etag && !read->etag)
        TRY_ALLOC(read->etag = text_copy(read->scope, etag), err);
    read->position = first;
    return OK;
}

static status receive(void *context, slice bytes, error *err) {
    range_read *read = context;
    if (read->position < 0)
        TRY(begin_reply(read, err));
    int64_t start = read->position;
    read->position += (int64_t)bytes.size;
    int64_t stop = read->position < read->end ? read->position : read->end;
    if (stop > read->next) {
        slice owed = {bytes.data + (read->next - start), (size_t)(stop - read->next)};
        status result = read->sink.write(read->sink.context, owed, err);
        read->sink_failed = result != OK;
        TRY(result);
        read->next = stop;
    }
    /* The read is complete; this only stops the transfer of what nobody asked for. */
    return read->position > read->end ? FAIL(err, ERR_LIMIT, "the reply runs past the range") : OK;
}

static status read_with_retries(const storage *store, const location *file, range_read *read,
                                error *err) {
    const byte_sink sink = {receive, read};
    object_tries tries = {.store = store, .object = file};
    for (;;) {
        SCRATCH(scope);
        int64_t from = read->next;
        object_call call = {.method = "GET", .purpose = CALL_READ, .reply_sink = &sink};
        TRY_ALLOC(call.range =
                      text_format(&scope, "bytes=%" PRId64 "-%" PRId64, from, read->end - 1),
                  err);
        read->position = -1;
        status result = object_try(&scope, &tries, &call, &read->response, err);
        if (read->next == read->end)
            return OK;
        if (read->sink_failed)
            return result;
        if (result == OK && read->response.code / 100 == 2) {
            if (read->position < 0)
                TRY(begin_reply(read, err));
            result = FAIL(err, ERR_UNAVAILABLE, "the reply ended before the range did");
        }
        if (read->next > from) /* only failures in a row count against the limit */
            tries.failures = 0;
        if (!object_should_retry(&tries, result, &read->response)) {
            TRY(result);
            return read->response.code == 416 ? ends_early(read, err)
                                              : object_explain(&read->response, err);
        }
        TRACE("storage", "resuming %s at byte %" PRId64, file->uri, read->next);
    }
}

status object_read_range(const storage *store, const location *file, int64_t offset, int64_t size,
                         byte_sink sink, error *err) {
    SCRATCH(scope);
    range_read read = {.sink = sink, .next = offset, .end = offset + size, .scope = &scope};
    status result = read_with_retries(store, file, &read, err);
    if (result != OK && !read.sink_failed)
        error_prefix(err, "GET %s", file->uri);
    return result;
}
