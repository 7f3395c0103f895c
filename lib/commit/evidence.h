/* Decides what became of a commit whose reply was lost or cannot be trusted, from what the table
 * now holds. */
#ifndef ICEFENCE_COMMIT_EVIDENCE_H
#define ICEFENCE_COMMIT_EVIDENCE_H

#include "commit/journal.h"
#include "commit/machine.h"
#include "table/resolve.h"

/* One of the EVENT_SAW_* events, from metadata that has all its snapshots. */
commit_event evidence_in_metadata(const table_metadata *table, const commit_attempt *attempt);

/* Whether ours may have landed although another snapshot has its sequence number. Catalogs let a
 * REPLACE TABLE reuse a number, so only a snapshot with the same parent as ours rules ours out. */
bool evidence_number_may_be_shared(const table_metadata *table, const commit_attempt *attempt);

/* As evidence_in_metadata, and where the snapshot may have expired, it also looks for the attempt's
 * files in the branch, which `table` must name. */
status evidence_in_table(client *from, const resolved_table *table, const commit_attempt *attempt,
                         commit_event *seen, error *err);

#endif
