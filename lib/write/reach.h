/* The files that snapshots reach. A set only grows, so it can be brought up to date cheaply. */
#ifndef ICEFENCE_WRITE_REACH_H
#define ICEFENCE_WRITE_REACH_H

#include "base/map.h"
#include "read/manifest_io.h"

enum {
    REACH_MOST_FILES = 20 * 1000 * 1000
};

/* In the order of deletion: what names a file outlives it. */
typedef enum {
    FILE_DATA, /* delete files too */
    FILE_MANIFEST,
    FILE_LIST,
    FILE_OTHER, /* table metadata and statistics */
} file_role;

/* Set the first two members. Keys are normalised URIs. */
typedef struct {
    arena *scope;
    bool with_data; /* otherwise manifests are named but not read */
    map files[FILE_OTHER + 1];
    map lists_done;
    map manifests_done;
} reach;

bool reach_holds(const reach *set, const char *uri);

/* Adds a path as metadata spells it. One that does not parse is an error, since it could be another
 * name for any file. */
status reach_add(reach *set, file_role role, const char *path, error *err);

/* Adds the metadata log and the statistics files. */
status reach_metadata_files(reach *set, const table_metadata *table, error *err);

/* Adds what the snapshots reach. ERR_NOT_FOUND means that a list or manifest is missing, and that
 * everything else was added; after any other error the set is incomplete. */
status reach_snapshots(reach *set, const manifest_source *source, const snapshot *snapshots,
                       size_t count, error *err);

#endif
