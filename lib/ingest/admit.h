/* Decides which batches go into one attempt. A batch that has landed before is answered as a
 * replay. One whose files do not fit the table, or are in it already, is refused. The files and the
 * ids of the others are added to the plan. */
#ifndef ICEFENCE_INGEST_ADMIT_H
#define ICEFENCE_INGEST_ADMIT_H

#include "commit/snapshot_commit.h"
#include "ingest/batch_files.h"

/* Gives every batch the outcome that it has if this attempt lands. */
status admit_batches(const commit_base *base, batch_group *all, commit_plan *plan, error *err);

#endif
