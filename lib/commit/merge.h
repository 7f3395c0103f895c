/* Keeps a manifest list short. Each commit adds a manifest, so once there are many small ones, the
 * snapshot producer has the smallest merged. */
#ifndef ICEFENCE_COMMIT_MERGE_H
#define ICEFENCE_COMMIT_MERGE_H

#include "commit/base.h"

/* Appends `kept`, which are rows of the parent's list, to `rows`. Some may be replaced by merged
 * manifests, which go to `files`. It follows commit.manifest-merge.enabled,
 * commit.manifest.min-count-to-merge and commit.manifest.target-size-bytes. With `all`, only the
 * last of these counts. */
status merge_carry_over(arena *scope, const commit_base *base, const manifest_list *kept, bool all,
                        manifest_rows *rows, new_files *files, error *err);

#endif
