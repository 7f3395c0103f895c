/* A group is a run of a snapshot's manifests, merged into one derived manifest, together with what
 * the gateway must know to serve the files in it. It depends only on its recipe, so the snapshots
 * that share those manifests share the group, here and in ClickHouse's cache. */
#ifndef ICEFENCE_GATEWAY_DERIVE_GROUP_H
#define ICEFENCE_GATEWAY_DERIVE_GROUP_H

#include "base/map.h"
#include "gateway/derive/hazards.h"
#include "table/manifest_io.h"

typedef struct {
    const char *key; /* in the bucket */
    fingerprint etag;
    slice bytes;
} derived_file;

/* ClickHouse applies a delete file to the data files of equal spec and partition values. It is
 * shown a spec of ours, whose field `scope` spells out the real spec and values; see entry.h. */
typedef enum {
    SCOPES_NONE,   /* the snapshot has no deletes */
    SCOPES_SHOWN,  /* each delete stays in its partition */
    SCOPES_SPREAD, /* an unpartitioned equality delete is repeated in each scope of the data */
} scope_mode;

typedef struct {
    manifest_list rows; /* of one spec and one content */
    scope_mode scopes;
    bool only_added;       /* of each manifest, the files that its own snapshot added */
    text_list data_scopes; /* under SCOPES_SPREAD, for unpartitioned deletes */
} group_recipe;

typedef struct {
    derived_file manifest;
    manifest_file row; /* for the derived list */
    map files;         /* from a key to its served_file */
    map scopes;        /* under SCOPES_SPREAD, those of its data files */
    int64_t records;   /* of data files */
    int64_t bytes;
    size_t delete_count;
    hazards hazards;
} group;

/* The result borrows from none of the arguments. */
status group_make(arena *scope, const manifest_source *source, const table_metadata *table,
                  const shown_table *shown, const group_recipe *recipe, group *out, error *err);

#endif
