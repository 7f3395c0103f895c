/* The part of the snapshot producer that removes files. A manifest cannot be changed, so each one
 * that lists a removed file is written again: that file's entry is marked as deleted, and the other
 * live entries as existing. */
#ifndef ICEFENCE_COMMIT_REMOVAL_H
#define ICEFENCE_COMMIT_REMOVAL_H

#include "commit/base.h"
#include "commit/summary.h"

/* Adds a file to a set of files to remove. */
status removal_add(arena *scope, map *removed, const data_file *file, error *err);

typedef struct {
    manifest_list untouched; /* the parent's manifests that stay as they are */
    file_tally tally;
} removal_result;

/* Adds the rewritten manifests to `rows` and `files`. Without files to remove it reads nothing. */
status removal_apply(arena *scope, const commit_base *base, const map *removed, int64_t snapshot_id,
                     manifest_rows *rows, new_files *files, removal_result *out, error *err);

#endif
