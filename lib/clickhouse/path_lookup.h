/* Gives each file of a list a value of its own, by looking up one segment of `_path`. ClickHouse
 * applies a filter on such a column before it opens a file. */
#ifndef ICEFENCE_CLICKHOUSE_PATH_LOOKUP_H
#define ICEFENCE_CLICKHOUSE_PATH_LOOKUP_H

#include "iceberg/schema.h"

typedef struct {
    const char *path;  /* a key, or a local path */
    const char *value; /* a constant in SQL */
} path_value;

/* Picks the path segment to look up: one that tells each file's value, and takes the fewest
 * different texts. The last segment is 1. Gives 0 if no segment tells the values. */
status path_lookup_depth(const path_value *files, size_t count, size_t *depth, error *err);

/* An expression of `as`'s type. `depth` must suit the files, unless they all have one value. */
status path_lookup_write(buf *out, const path_value *files, size_t count, size_t depth,
                         const schema_field *as, error *err);

/* The last `depth` segments of a path, and the expression that gives them for `_path`. */
slice path_suffix(const char *path, size_t depth);
void path_suffix_write(buf *out, size_t depth);

#endif
