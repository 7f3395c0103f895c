/* Finds the snapshots of a branch whose rows main lacks, and keeps the record of what was
 * published.
 */
#ifndef ICEFENCE_MANAGE_UNPUBLISHED_H
#define ICEFENCE_MANAGE_UNPUBLISHED_H

#include "iceberg/metadata.h"

typedef VECTOR(const snapshot *) snapshot_chain;

/* `table` has all its snapshots, and main has a head. The result is newest first. Where expired
 * history leaves any doubt, this fails with ERR_FENCED. */
status unpublished_find(arena *scope, const table_metadata *table, const char *branch,
                        const snapshot *head, snapshot_chain *out, error *err);

/* The table property of a branch's record. NULL when memory runs out, as for the next. */
const char *publish_record_key(arena *scope, const char *branch);

/* Says that the branch up to `head_id` reached main in the snapshot `commit_id`. */
const char *publish_record(arena *scope, int64_t head_id, int64_t commit_id,
                           int64_t commit_sequence_number);

#endif
