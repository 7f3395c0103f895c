/* The address of a file or folder. Writers spell one address in many ways (s3a://, file:/, a
 * trailing slash), so each is normalised when it is parsed, and can then be compared as text. */
#ifndef ICEFENCE_STORAGE_LOCATION_H
#define ICEFENCE_STORAGE_LOCATION_H

#include "base/text.h"

enum {
    LOCATION_MOST_BYTES = 4096
};

/* The storage back ends (see driver.h). The local disk comes first. */
#define STORAGE_DRIVERS(X)                                                                         \
    X(STORE_FILE, local_driver)                                                                    \
    X(STORE_S3, s3_driver)                                                                         \
    X(STORE_GCS, gcs_driver)                                                                       \
    X(STORE_ABFS, abfs_driver)                                                                     \
    X(STORE_WASB, wasb_driver)

#define STORE_KIND(kind, driver) kind,
typedef enum {
    STORAGE_DRIVERS(STORE_KIND) STORE_KINDS
} store_kind;
#undef STORE_KIND

/* Iceberg does not percent-encode locations, so % is an ordinary character in all of these. */
typedef struct {
    store_kind store;
    const char *uri;    /* file:///path, or s3://bucket/key and the like; no trailing slash */
    const char *bucket; /* "" for a local file; container@host on Azure */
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
