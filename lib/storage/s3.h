/* The S3 protocol, which the S3 and GCS drivers share. */
#ifndef ICEFENCE_STORAGE_S3_H
#define ICEFENCE_STORAGE_S3_H

#include "storage/object.h"

extern const object_protocol s3_protocol;

void s3_write_endpoint_url(buf *out, const char *endpoint, bool virtual_hosts,
                           const location *object);

/* The region that the store has named for this bucket, or "". */
region_name s3_learned_region(const object_store *service, const location *object);
bool s3_learn_region(const object_tries *tries, const http_response *refusal);

/* Adds the headers of server-side encryption that such a call needs. */
status s3_add_encryption(arena *scope, const object_tries *tries, call_purpose purpose,
                         pairs *headers, error *err);

status s3_begin_upload(arena *scope, object_upload *upload, error *err);
void s3_write_part_query(buf *query, const object_upload *upload, size_t part);
status s3_finish_upload(const object_upload *upload, error *err);
status s3_abort_upload(const object_upload *upload, error *err);
status s3_abort_unfinished(const storage *store, const location *file, error *err);

status s3_remove_many(const storage *store, const location *files, size_t count, bool *deleted,
                      error *err);

/* The members of a storage_driver that speaks this protocol. */
#define S3_OPERATIONS                                                                              \
    OBJECT_OPERATIONS, .protocol = &s3_protocol, .read_tail = object_read_tail,                    \
                       .abort_unfinished = s3_abort_unfinished

#endif
