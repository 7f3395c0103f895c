/* The requests of S3's multipart upload, which object_upload.c drives. The store keeps, and bills
 * for, the parts of an upload until it is completed or aborted. */
#include "storage/s3.h"

#include "base/url.h"
#include "base/xml.h"

static status query_for(arena *scope, const char *id, const char **text, error *err) {
    buf query = buf_make(scope, 16 * KIB);
    url_add_parameter(&query, "uploadId", id);
    return buf_finish(&query, "the upload's id", text, err);
}

status s3_begin_upload(arena *scope, object_upload *upload, error *err) {
    object_call call = {.method = "POST", .purpose = CALL_CREATE, .query = "uploads="};
    http_response response;
    TRY(object_send(scope, upload->store, upload->file, &call, &response, err));
    upload->id = xml_find(scope, response.body, "InitiateMultipartUploadResult/UploadId");
    if (!upload->id || !*upload->id)
        return FAIL(err, ERR_MALFORMED, "the store gave the upload of %s no id", upload->file->uri);
    return OK;
}

void s3_write_part_query(buf *query, const object_upload *upload, size_t part) {
    buf_format(query, "partNumber=%zu", part + 1);
    url_add_parameter(query, "uploadId", upload->id);
}

status s3_finish_upload(const object_upload *upload, error *err) {
    SCRATCH(scope);
    const location *file = upload->file;
    buf parts = buf_make(&scope, 64 * MIB);
    buf_text(&parts, "<CompleteMultipartUpload>");
    for (size_t i = 0; i < upload->parts; i++) {
        if (!upload->etags[i])
            return FAIL(err, ERR_MALFORMED, "the store gave a part of %s no ETag", file->uri);
        buf_format(&parts, "<Part><PartNumber>%zu</PartNumber><ETag>", i + 1);
        xml_write_text(&parts, upload->etags[i]);
        buf_text(&parts, "</ETag></Part>");
    }
    buf_text(&parts, "</CompleteMultipartUpload>");
    TRY(buf_check(&parts, "the list of parts", err));
    object_call call = {.method = "POST", .purpose = CALL_FINISH, .body = buf_contents(&parts)};
    TRY(query_for(&scope, upload->id, &call.query, err));
    http_response response;
    status result = object_send(&scope, upload->store, file, &call, &response, err);
    if (result == OK && xml_find(&scope, response.body, "CompleteMultipartUploadResult"))
        return OK;
    if (result == OK)
        result =
            FAIL(err, ERR_UNAVAILABLE, "the store did not confirm the upload of %s", file->uri);
    /* If a reply was lost, the retry finds no such upload. A name is never used for two contents,
     * so an object of the right size is ours. */
    stored_file found;
    error ignored;
    bool is_there = object_stat(upload->store, file, &found, &ignored) == OK;
    return is_there && found.size == upload->size ? OK : result;
}

status s3_abort_upload(const object_upload *upload, error *err) {
    SCRATCH(scope);
    object_call call = {.method = "DELETE"};
    TRY(query_for(&scope, upload->id, &call.query, err));
    http_response response;
    status result = object_send(&scope, upload->store, upload->file, &call, &response, err);
    return response.code == 404 ? OK : result;
}

typedef struct {
    arena *scope;
    object_upload upload;
    bool is_ours; /* the listing is by prefix, so it may hold longer keys */
} unfinished;

static status abort_listed(void *context, const char *path, const char *text, error *err) {
    unfinished *next = context;
    if (text_equal(path, "ListMultipartUploadsResult/Upload/Key"))
        next->is_ours = text_equal(text, next->upload.file->path);
    else if (text_equal(path, "ListMultipartUploadsResult/Upload/UploadId"))
        TRY_ALLOC(next->upload.id = text_copy(next->scope, text), err);
    else if (text_equal(path, "ListMultipartUploadsResult/Upload") && next->is_ours &&
             next->upload.id)
        return s3_abort_upload(&next->upload, err);
    return OK;
}

status s3_abort_unfinished(const storage *store, const location *file, error *err) {
    SCRATCH(scope);
    buf query = buf_make(&scope, 4 * LOCATION_MOST_BYTES);
    url_add_parameter(&query, "uploads", "");
    url_add_parameter(&query, "prefix", file->path);
    object_call call = {.method = "GET", .reply_limit = 16 * MIB, .on_bucket = true};
    TRY(buf_finish(&query, "the listing's query", &call.query, err));
    http_response response;
    TRY(object_send(&scope, store, file, &call, &response, err));
    unfinished next = {.scope = &scope, .upload = {.store = store, .file = file}};
    return xml_walk(response.body, abort_listed, &next, err);
}
