/* Counts the files that a snapshot adds and removes, and writes its summary under the keys that the
 * Iceberg specification gives. A total is the parent's plus the difference, and is left out if the
 * parent has none. */
#ifndef ICEFENCE_COMMIT_SUMMARY_H
#define ICEFENCE_COMMIT_SUMMARY_H

#include "base/map.h"
#include "iceberg/manifest/manifest.h"

typedef enum {
    TALLY_DATA_FILES,
    TALLY_RECORDS,
    TALLY_BYTES,
    TALLY_DELETE_FILES,
    TALLY_POSITION_DELETES,
    TALLY_EQUALITY_DELETES,
    TALLY_POSITION_DELETE_FILES,
    TALLY_EQUALITY_DELETE_FILES,
    TALLY_DELETION_VECTORS,
    TALLY_COUNT
} tally_kind;

/* All zeroes is empty. */
typedef struct {
    int64_t counts[TALLY_COUNT];
    map partitions;
} file_tally;

status tally_add(arena *scope, file_tally *tally, int32_t spec_id, const data_file *file,
                 error *err);

/* `parent` may be NULL. */
status summary_write(arena *scope, const char *operation, const snapshot *parent,
                     const file_tally *added, const file_tally *removed, pairs *summary,
                     error *err);

#endif
