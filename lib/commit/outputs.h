/* Writes a commit's files: manifests, their list, and copies of local data files. It remembers them
 * across attempts, so that a retry writes only what is new and deletes only what it has left out.
 */
#ifndef ICEFENCE_COMMIT_OUTPUTS_H
#define ICEFENCE_COMMIT_OUTPUTS_H

#include "commit/base.h"

/* The largest object that S3 and GCS both take. */
#define UPLOAD_MOST_BYTES ((size_t)5 * MIB * MIB)

/* Called from any thread, but one call at a time. */
typedef struct {
    void (*report)(void *context, const char *stage, size_t done, size_t total);
    void *context;
} commit_progress;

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

/* The local disk, from which uploads are read. */
storage upload_disk(void);

/* The contents of a file to upload, readable until `scope` ends. A read fails if the file is no
 * longer as it was listed. */
status upload_open(arena *scope, const stored_file *source, byte_source *contents, error *err);

#endif
