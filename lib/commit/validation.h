/* Checks a commit that removes files against the commits that reached its branch after it read the
 * table. The catalog cannot do that: it sees only whether the branch has moved. */
#ifndef ICEFENCE_COMMIT_VALIDATION_H
#define ICEFENCE_COMMIT_VALIDATION_H

#include "commit/base.h"
#include "plan/table_files.h"

/* What a commit's change depends on. */
typedef struct {
    /* The head that it read, or ABSENT if there was none. Validation moves it up to the base, so
     * that a later attempt checks only what is newer still. */
    int64_t snapshot_id;
    /* The data files whose rows it read and removes. */
    table_files files;
    /* The data sequence number of the files that take their place, or ABSENT for the commit's own.
     * Equality deletes above it apply to those files too, and so are no conflict. */
    int64_t sequence_number;
    /* Whether a file that another commit added or removed changes rows that this one overwrites or
     * deletes. NULL for a commit that keeps every row. */
    status (*overlaps)(const void *context, const table_file *file, bool *out, error *err);
    const void *context;
} read_set;

/* ERR_FENCED if a newer snapshot conflicts, or if the branch no longer descends from the one that
 * was read. `base` must have all the table's snapshots. */
status validate_read(const commit_base *base, read_set *read, error *err);

#endif
