/* The S3 protocol, which also serves GCS. Callers have checked that the location is allowed. */
#ifndef ICEFENCE_STORAGE_S3_H
#define ICEFENCE_STORAGE_S3_H

#include "storage/storage.h"

typedef struct {
    const char *method;
    const char *query; /* already encoded, or NULL */
    const char *range; /* a Range header, or NULL */
    slice body;
    size_t reply_limit;
    bool on_bucket; /* address the object's bucket instead of the object */
} s3_call;

/* Signs, sends and retries. A reply outside 2xx, other than 416, becomes an error. */
status s3_send(arena *scope, const storage *store, const location *object, const s3_call *call,
               http_response *response, error *err);

status s3_list(const storage *store, const location *folder, storage_visitor visit, void *context,
               error *err);

#endif
