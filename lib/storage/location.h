/* Where a file is, in one spelling, and whether it may be touched. */
#ifndef ICEFENCE_STORAGE_LOCATION_H
#define ICEFENCE_STORAGE_LOCATION_H

#include "base/text.h"

enum {
    LOCATION_MOST_BYTES = 4096
};

typedef enum {
    STORE_FILE, /* file:/path, file:///path or a bare absolute path */
    STORE_S3,   /* s3://, s3a:// or s3n:// */
    STORE_GCS,  /* gs:// or gcs:// */
} store_kind;

/* Iceberg does not percent-encode locations, so % is an ordinary character in all of these. */
typedef struct {
    store_kind store;
    const char *uri;    /* file:///path, s3://bucket/key or gs://bucket/key; no trailing slash */
    const char *bucket; /* "" for a local file */
    const char *path;   /* the end of `uri`: an absolute path, or a key ("" for a whole bucket) */
} location;

typedef VECTOR(location) location_list;

/* Normalises the scheme, trailing slashes and, in a local path, // and /./ . Refuses ".." segments,
 * relative paths and other schemes. Two locations are the same file if their `uri`s are equal. */
status location_parse(arena *scope, const char *text, location *out, error *err);

/* Parses a comma-separated list. */
status location_parse_list(arena *scope, const char *text, location_list *out, error *err);

/* `folder`/`name`, where `name` may hold slashes. */
status location_join(arena *scope, const location *folder, const char *name, location *out,
                     error *err);

/* The part of `inner` below `folder`, without a leading slash: "" if they are the same, and NULL if
 * `inner` is elsewhere. */
const char *location_below(const location *folder, const location *inner);

bool location_same_bucket(const location *a, const location *b);

#endif
