/* Copies the live rows of a group of data files into new ones, and proves that the copy is right.
 */
#ifndef ICEFENCE_UPKEEP_CHECKED_COPY_H
#define ICEFENCE_UPKEEP_CHECKED_COPY_H

#include "export/data_writer.h"
#include "plan/delete_index.h"
#include "upkeep/file_rows.h"

/* What the groups of one rewrite share. */
typedef struct {
    const delete_index *deletes;
    const filter *deleted; /* the rows to leave out, or NULL */
    int64_t target_bytes;
    bool dry_run; /* counts the rows, and writes nothing */
} copy_terms;

typedef struct {
    table_files files; /* of one partition */

    /* Results. */
    table_files deletes; /* that may apply to them */
    int64_t live_rows;
    int64_t kept_rows;
    written_files written;
} group_copy;

/* Refuses a group that ClickHouse cannot read rightly, and asks ClickHouse nothing. Files that may
 * be bundled are checked later, when they are fetched. */
status copy_prepare(arena *scope, const file_reading *reading, const copy_terms *terms,
                    group_copy *copy, error *err);

/* After a failure, too, `written` has the files to discard. */
status copy_run(arena *scope, const file_reading *reading, const copy_terms *terms,
                group_copy *copy, error *err);

#endif
