/* A data or delete file of a snapshot, as the S3 routes serve it. */
#ifndef ICEFENCE_GATEWAY_DERIVE_SERVED_FILE_H
#define ICEFENCE_GATEWAY_DERIVE_SERVED_FILE_H

#include "gateway/derive/shown_table.h"

typedef enum {
    FOOTER_AS_STORED, /* position deletes, and Avro */
    FOOTER_OF_PARQUET,
    FOOTER_OF_ORC,
} footer_kind;

/* What a column holds in a file that lacks it, if that is not NULL: its value in an identity
 * partition, or its initial default. */
typedef struct {
    int32_t field_id;
    slice value;     /* see scalar_decode; `data == NULL` is a null */
    bool is_unknown; /* a default that has no such encoding */
} implied_value;

typedef struct {
    const char *path; /* as in the manifest */
    const char *shown_path;
    int64_t added_by; /* a snapshot; a path that left the table may return with other bytes */
    int64_t size;
    int64_t shown_size; /* with room for the derived footer */
    footer_kind footer;
    bool may_hold_nan;
    bool is_delete;
    VECTOR(implied_value) implied;
    fingerprint etag; /* of all that its bytes depend on */
} served_file;

#endif
