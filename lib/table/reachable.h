/* The one walk from a table's metadata to its files: snapshots, manifest lists, manifests, and then
 * data and delete files. Whoever deletes a file asks it first.
 *
 * The result is a set that only grows. Walking a newer state of a table into the same set reads
 * only the lists and manifests that are new. */
#ifndef ICEFENCE_TABLE_REACHABLE_H
#define ICEFENCE_TABLE_REACHABLE_H

#include "base/map.h"
#include "table/manifest_io.h"

enum {
    REACHABLE_MOST_FILES = 20 * 1000 * 1000
};

/* Files are deleted in this order, so that a file outlives those that it names. */
typedef enum {
    FILE_DATA, /* delete files too */
    FILE_MANIFEST,
    FILE_LIST,
    FILE_OTHER, /* table metadata and statistics */
} file_role;

typedef struct {
    /* Set by the caller; all but `scope` may be zero. */
    arena *scope;
    bool with_data;    /* otherwise manifests are named but not read */
    bool with_removed; /* also the files of manifest entries whose status is DELETED */
    /* Leaves out what is missing, damaged, out of bounds or not a valid path. Such a set cannot
     * prove that a file is unreachable. */
    bool skips_unreadable;
    const map *only; /* if set, just the data files whose URIs are its keys are of interest */
    const location *spelled_as; /* with `only`: a location that is spelled as its URIs are */
    int64_t step_ms;            /* the time for each group of reads, in place of 10 minutes */

    map files[FILE_OTHER + 1]; /* keyed by normalised URI */
    map lists_done;
    map manifests_done;
} reachable_files;

bool reachable_contains(const reachable_files *set, const char *uri);

/* Adds a path as metadata spells it. One that does not parse is an error, since it could be another
 * name for any file. */
status reachable_add(reachable_files *set, file_role role, const char *path, error *err);

/* Adds the files of the metadata log and the statistics files. */
status reachable_add_metadata(reachable_files *set, const table_metadata *table, error *err);

/* Adds what the snapshots reach. ERR_NOT_FOUND means that a list or manifest is missing, and that
 * everything else was added; after any other error the set is incomplete. */
status reachable_add_snapshots(reachable_files *set, const manifest_source *source,
                               const snapshot *snapshots, size_t count, error *err);

/* Both of the above, for all of a table. Its current metadata file is the caller's to add. */
status reachable_add_table(reachable_files *set, const manifest_source *source,
                           const table_metadata *table, error *err);

#endif
