/* The S3 protocol, which the S3 and GCS drivers share. Callers have checked that the location is
 * allowed. */
#ifndef ICEFENCE_STORAGE_S3_H
#define ICEFENCE_STORAGE_S3_H

#include "storage/driver.h"

typedef struct {
    const char *method;
    const char *query; /* already encoded, or NULL */
    const char *range; /* a Range header, or NULL */
    slice body;
    const byte_source *streamed_body;
    const byte_sink *reply_sink;
    size_t reply_limit;
    bool on_bucket; /* address the object's bucket instead of the object */
} s3_call;

/* Signs and sends one request, with current credentials. Any reply is OK, whatever its code. */
status s3_send_once(arena *scope, const storage *store, const location *object, const s3_call *call,
                    http_response *response, error *err);

/* Turns a reply that is not a success into an error. */
status s3_explain(const http_response *response, error *err);

/* Sends and retries. A reply outside 2xx, other than 416 to a range, becomes an error. */
status s3_send(arena *scope, const storage *store, const location *object, const s3_call *call,
               http_response *response, error *err);

void s3_write_endpoint_url(buf *out, const char *endpoint, bool virtual_hosts,
                           const location *object);

status s3_read(arena *scope, const storage *store, const location *file, size_t limit,
               slice *contents, error *err);
status s3_read_tail(arena *scope, const storage *store, const location *file, size_t size,
                    slice *contents, int64_t *file_size, error *err);
status s3_read_range(const storage *store, const location *file, int64_t offset, int64_t size,
                     byte_sink sink, error *err);
status s3_stat(const storage *store, const location *file, stored_file *info, error *err);
status s3_create(const storage *store, const location *file, slice contents, error *err);
status s3_create_from(const storage *store, const location *file, const byte_source *contents,
                      error *err);
status s3_remove(const storage *store, const location *file, error *err);
status s3_list(const storage *store, const location *folder, storage_visitor visit, void *context,
               error *err);

/* The members of a storage_driver that speaks this protocol. */
#define S3_OPERATIONS                                                                              \
    .read = s3_read, .read_tail = s3_read_tail, .read_range = s3_read_range, .stat = s3_stat,      \
    .create = s3_create, .create_from = s3_create_from, .remove = s3_remove, .list = s3_list

#endif
