/* Turns an operation that adds data files into one that replaces partitions: every partition that
 * gets a file loses the rows that it had. In an unpartitioned table, that is all of them. */
#ifndef ICEFENCE_COMMIT_OVERWRITE_H
#define ICEFENCE_COMMIT_OVERWRITE_H

#include "commit/rewrite.h"

/* Lasts through all the attempts of one commit. All zeroes is the default. */
typedef struct {
    /* Set these if the new rows were computed at a known head, which is ABSENT in an empty table.
     * Otherwise the head that the commit first loads counts as read. */
    bool has_read;
    int64_t read_snapshot_id;
    bool dry_run; /* fills the report, and leaves the plan empty */

    /* Results. */
    int64_t partitions;
    removal_report report;
} partition_overwrite;

/* For the `plan` of an operation named "overwrite" that has `needs_history`, once it has added its
 * files, which are of the default spec. The commit fails with ERR_FENCED if another has changed
 * those partitions since the read. A file of an older spec that lies partly in them is
 * ERR_UNSUPPORTED. */
status overwrite_partitions(partition_overwrite *overwrite, snapshot_commit *commit,
                            commit_plan *plan, error *err);

#endif
