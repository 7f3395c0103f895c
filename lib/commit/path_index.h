/* Finds out whether a file is already live in a branch, so that it is not registered twice. Reading
 * every manifest for each commit would be slow, so each host keeps hashes of their paths on disk.
 */
#ifndef ICEFENCE_COMMIT_PATH_INDEX_H
#define ICEFENCE_COMMIT_PATH_INDEX_H

#include "base/map.h"
#include "table/manifest_io.h"

/* One branch's index: a cache in the state folder, which may be damaged or deleted at any time. */
typedef struct {
    const char *path;
    manifest_source source;
} path_index;

status path_index_open(arena *scope, const char *state_dir, const manifest_source *source,
                       const char *branch, path_index *out, error *err);

/* The keys of `files` are normalised URIs. Sets the value of each one that is live in `list` to
 * something other than NULL. */
status path_index_find(const path_index *index, const manifest_list *list, map *files, error *err);

/* Spares a later search the reading of a manifest that we are writing. Failure is harmless. */
void path_index_note(const path_index *index, const manifest_file *row,
                     const manifest_entry *entries, size_t count);

#endif
