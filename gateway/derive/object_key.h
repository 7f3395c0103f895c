/* How a path in derived metadata becomes a key in the pin's bucket.
 *
 * ClickHouse makes the key from what follows the table's location in the path. Newer versions put
 * the URL's folder before it, and older ones drop repeated slashes, so keys are compared without
 * either. Position deletes name data files by their paths, so manifests should keep those as they
 * are. The location that is shown is therefore just the start of the real one, such as s3://bucket.
 * A file elsewhere is shown under a made-up path, which position deletes then miss. */
#ifndef ICEFENCE_GATEWAY_DERIVE_OBJECT_KEY_H
#define ICEFENCE_GATEWAY_DERIVE_OBJECT_KEY_H

#include "iceberg/manifest/manifest.h"
#include "storage/location.h"

/* The scheme and the first name of `path`. NULL if memory runs out. */
const char *shown_location(arena *scope, slice path);

bool is_below(const char *base, slice path);

/* Gives `path` itself if it is below `base`, the shown location. */
status shown_path(arena *scope, const char *base, const char *path, const location *where,
                  const char **out, error *err);

/* The path for a pin with `after`. It says which snapshot added the file. */
status appended_path(arena *scope, const char *base, const manifest_file *row,
                     const location *where, const char **out, error *err);

/* The key for `rest`, which is what follows the location or the folder. NULL if memory runs out. */
const char *object_key(arena *scope, const char *rest);

/* Refuses two files that have one key. */
status object_key_check(const char *path, const char *other_path, error *err);

#endif
