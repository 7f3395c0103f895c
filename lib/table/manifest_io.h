/* Loads manifest lists and manifests from storage, and parses them. Errors name the file. */
#ifndef ICEFENCE_TABLE_MANIFEST_IO_H
#define ICEFENCE_TABLE_MANIFEST_IO_H

#include "base/cache.h"
#include "iceberg/manifest/manifest.h"
#include "storage/storage.h"

/* Results are read-only and last until `scope` ends. The location is checked on a cache hit too. */
typedef struct {
    const storage *store;
    cache *parsed; /* or NULL; a hit does not show that the file still exists */
    /* Keeps apart, in a shared cache, files of equal path in other stores or in a table that was
     * re-created: pass the table's uuid. May be NULL. */
    const char *cache_space;
    const field_ids *columns; /* as for manifest_parse_for; usually NULL */
} manifest_source;

/* For a v1 snapshot with a `manifests` array, this reads the manifests to make up the rows. */
status manifest_list_load(arena *scope, const manifest_source *source, const snapshot *of,
                          manifest_list *out, error *err);

status manifest_load(arena *scope, const manifest_source *source, const manifest_file *row,
                     manifest_detail detail, manifest *out, error *err);

/* Loads concurrently. `*out` is an array with one manifest per row, in their order. */
status manifests_load(arena *scope, const manifest_source *source, const manifest_list *rows,
                      manifest_detail detail, const manifest **out, error *err);

#endif
