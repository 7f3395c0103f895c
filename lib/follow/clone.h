/* Copies of a MergeTree table that share its files, as hard links. */
#ifndef ICEFENCE_FOLLOW_CLONE_H
#define ICEFENCE_FOLLOW_CLONE_H

#include "follow/job.h"

/* At 0, this setting keeps a table from merging. Its mutations still run. */
#define MERGE_LIMIT "max_bytes_to_merge_at_max_space_in_pool"

/* Gives `to` all the parts of `from`. */
status clone_parts(const follow_job *job, const sql_table *from, const sql_table *to, error *err);

/* Creates `name` as a clone of the job's target that never merges, so that a column can be renamed
 * in it. A merge that meets RENAME COLUMN can fill the column with NULLs, without an error
 * (ClickHouse issues 80648 and 119382). */
status clone_without_merges(const follow_job *job, const sql_table *name, error *err);

#endif
