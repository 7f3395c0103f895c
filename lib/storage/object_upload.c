/* Writes an object from a source of any size, in constant memory. A large one goes in parts, side
 * by side, and appears only once they are joined; after a failure its parts are dropped.
 *
 * Each part is read twice: for its MD5, which the store checks, and then to be sent. So neither
 * damage on the way nor a source that changes can end up in the object. */
#include "storage/object.h"

#include "base/parallel.h"
#include "base/trace.h"

#include <inttypes.h>

enum {
    LARGEST_HELD_BODY = 1024 * 1024, /* reading this once is cheaper than streaming it */
    PARTS_PER_UPLOAD = 10000,
    PARTS_AT_ONCE = 8,
    ABORT_TIMEOUT_MS = 10 * 1000
};

typedef struct {
    object_upload upload;
    const byte_source *contents;
    int64_t part_size;
} transfer;

typedef struct {
    const byte_source *whole;
    int64_t start;
} window;

static status read_window(void *context, int64_t offset, char *into, size_t size, error *err) {
    const window *part = context;
    return part->whole->read(part->whole->context, part->start + offset, into, size, err);
}

static status send_part(void *context, size_t index, arena *scope, error *err) {
    SCRATCH(work);
    transfer *job = context;
    const object_upload *upload = &job->upload;
    window part = {job->contents, (int64_t)index * job->part_size};
    int64_t left = upload->size - part.start;
    byte_source body = {read_window, &part, left < job->part_size ? left : job->part_size};
    object_call call = {.method = "PUT", .purpose = CALL_PART, .streamed_body = &body};
    buf query = buf_make(&work, 16 * KIB);
    protocol_of(upload->file)->write_part_query(&query, upload, index);
    TRY(buf_finish(&query, "the upload's id", &call.query, err));
    http_response response;
    TRY(object_send_checked(&work, upload->store, upload->file, call, &response, err));
    const char *etag = pairs_get_any_case(&response.headers, "ETag");
    if (etag && strlen(etag) < KIB)
        TRY_ALLOC(upload->etags[index] = text_copy(scope, etag), err);
    return OK;
}

/* It has time of its own, since the upload may have failed for lack of it. */
static void abort_upload(object_upload upload) {
    storage patient = *upload.store;
    patient.due = deadline_in(ABORT_TIMEOUT_MS);
    upload.store = &patient;
    error failure;
    const object_protocol *protocol = protocol_of(upload.file);
    if (protocol->abort_upload && protocol->abort_upload(&upload, &failure) != OK)
        TRACE("storage", "the parts of a failed upload stay: %s", failure.message);
}

static status create_in_parts(const storage *store, const location *file,
                              const byte_source *contents, error *err) {
    SCRATCH(scope);
    const object_protocol *protocol = protocol_of(file);
    transfer job = {{.store = store, .file = file, .size = contents->size}, contents, 0};
    object_upload *upload = &job.upload;
    job.part_size =
        STORAGE_PART_BYTES * (1 + (upload->size - 1) / STORAGE_PART_BYTES / PARTS_PER_UPLOAD);
    upload->parts = (size_t)(1 + (upload->size - 1) / job.part_size);
    TRY_ALLOC(upload->etags = NEW_ARRAY(&scope, const char *, upload->parts), err);
    TRACE("storage", "uploading %zu parts of %" PRId64 " bytes", upload->parts, job.part_size);
    if (protocol->begin_upload)
        TRY(protocol->begin_upload(&scope, upload, err));
    status result = parallel_for(&scope, upload->parts, PARTS_AT_ONCE, send_part, &job, err);
    if (result == OK)
        result = protocol->finish_upload(upload, err);
    if (result != OK)
        abort_upload(*upload);
    return result;
}

static status create_at_once(const storage *store, const location *file, slice held,
                             const byte_source *streamed, error *err) {
    SCRATCH(scope);
    object_call call = {
        .method = "PUT", .purpose = CALL_CREATE, .body = held, .streamed_body = streamed};
    return object_send_checked(&scope, store, file, call, &(http_response){0}, err);
}

status object_create(const storage *store, const location *file, slice contents, error *err) {
    return create_at_once(store, file, contents, NULL, err);
}

status object_create_from(const storage *store, const location *file, const byte_source *contents,
                          error *err) {
    if (contents->size > STORAGE_PART_BYTES)
        return create_in_parts(store, file, contents, err);
    if (contents->size > LARGEST_HELD_BODY)
        return create_at_once(store, file, (slice){0}, contents, err);
    SCRATCH(scope);
    size_t size = (size_t)contents->size;
    char *body = arena_alloc(&scope, size + 1);
    TRY_ALLOC(body, err);
    TRY(contents->read(contents->context, 0, body, size, err));
    return object_create(store, file, (slice){body, size}, err);
}
