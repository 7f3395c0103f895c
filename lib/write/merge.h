/* Keeps a manifest list short by merging its small data manifests. */
#ifndef ICEFENCE_WRITE_MERGE_H
#define ICEFENCE_WRITE_MERGE_H

#include "write/base.h"

typedef VECTOR(manifest_file) manifest_rows;

/* Appends the parent's rows to `rows`, with some replaced by merged manifests, which go to `files`.
 * It follows commit.manifest-merge.enabled, commit.manifest.min-count-to-merge and
 * commit.manifest.target-size-bytes. */
status merge_carry_over(arena *scope, const commit_base *base, manifest_rows *rows,
                        new_files *files, error *err);

#endif
