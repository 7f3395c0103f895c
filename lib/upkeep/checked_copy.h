/* Copies the live rows of a group of data files into new ones, and proves that the copy is right.
 */
#ifndef ICEFENCE_UPKEEP_CHECKED_COPY_H
#define ICEFENCE_UPKEEP_CHECKED_COPY_H

#include "export/data_writer.h"
#include "upkeep/file_rows.h"

typedef struct {
    table_files files;   /* of one partition */
    table_files deletes; /* that may apply to them */

    /* Results. */
    const char *select; /* of their live rows */
    int64_t live_rows;
    int64_t kept_rows;
    written_files written;
} group_copy;

/* Refuses a group that ClickHouse cannot read rightly. It asks ClickHouse nothing. */
status copy_prepare(arena *scope, const file_reading *reading, group_copy *copy, error *err);

/* Leaves out the rows that match `deleted`, which may be NULL. Under `only_counts` it writes
 * nothing. After a failure, too, `written` has the files to discard. */
status copy_run(arena *scope, const file_reading *reading, const filter *deleted,
                int64_t target_bytes, bool only_counts, group_copy *copy, error *err);

#endif
