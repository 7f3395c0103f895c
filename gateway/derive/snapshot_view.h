/* All that ClickHouse is shown of one pin: a metadata file, a manifest list, and groups (group.h).
 *
 * Manifests are put in the order of their commits and cut into groups. Where a group ends depends
 * mostly on the hash of a manifest's path, so a commit changes the last group and leaves the others
 * as they were. A view holds the recipes of its groups, not the groups, which have a cache of their
 * own and are made again if it has dropped them. */
#ifndef ICEFENCE_GATEWAY_DERIVE_SNAPSHOT_VIEW_H
#define ICEFENCE_GATEWAY_DERIVE_SNAPSHOT_VIEW_H

#include "gateway/derive/group.h"

typedef struct {
    const resolved_table *table; /* a recent lookup, of any ref */
    const storage *store;
    cache *manifests;
    cache *groups;
} view_source;

typedef struct {
    group_recipe recipe;
    fingerprint name; /* of the recipe */
    uint64_t *keys;   /* the sorted hashes of the keys that the group serves */
    size_t key_count;
} group_ref;

typedef struct {
    shown_table shown;
    derived_file metadata;
    derived_file list; /* has no key if the table has no snapshot */
    VECTOR(group_ref) groups;
    const char *old_reader_obstacle; /* see clickhouse/faults.h */
    bool has_vectors;
} snapshot_view;

/* The source's table must have the pin's snapshot. The result borrows from neither. */
status snapshot_view_make(arena *scope, const view_source *source, const pin *of,
                          snapshot_view *out, error *err);

/* Sets `*manifest_found` or `*file` if the view has that key. They last as long as `scope`. */
status snapshot_view_find(arena *scope, const view_source *source, const snapshot_view *view,
                          const char *key, const derived_file **manifest_found,
                          const served_file **file, error *err);

#endif
