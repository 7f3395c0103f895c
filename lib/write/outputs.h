/* The files that a commit has written, across its attempts. */
#ifndef ICEFENCE_WRITE_OUTPUTS_H
#define ICEFENCE_WRITE_OUTPUTS_H

#include "write/base.h"
#include "write/commit.h"

typedef struct {
    arena *scope;
    map files; /* by URI */
} commit_outputs;

/* Deletes what earlier attempts wrote, apart from `needed`, and says whether all of it is gone.
 * Only for attempts that are proven not to land. */
bool outputs_delete_except(commit_outputs *outputs, const storage *store, const new_files *needed);

/* Writes, side by side, the files that are not complete yet. */
status outputs_write(commit_outputs *outputs, const storage *store, const new_files *files,
                     const commit_progress *progress, error *err);

#endif
