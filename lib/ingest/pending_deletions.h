/* Remembers the files whose deletion was sent to an object store and not answered. Such a request
 * may still take effect, so for a while this host registers none of them.
 *
 * Each list is a file in state-dir/doomed/: {"version": 1, "files": [...]}. It is written before
 * the first deletion, and removed after the last is answered. */
#ifndef ICEFENCE_INGEST_PENDING_DELETIONS_H
#define ICEFENCE_INGEST_PENDING_DELETIONS_H

#include "base/map.h"
#include "storage/storage.h"

/* Deletes the files whose URIs are the keys of `files`, keeping such a list meanwhile. */
status pending_deletions_send(const char *state_dir, const storage *store, const map *files,
                              error *err);

/* Adds as keys of `uris` the files that such a request may still delete. */
status pending_deletions_list(arena *scope, const char *state_dir, map *uris, error *err);

#endif
