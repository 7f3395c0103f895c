/* Deletes the data files of a commit that the catalog has refused, if their sender handed them over
 * to us ("owned" files: --own, or an owned staging prefix). */
#ifndef ICEFENCE_INGEST_OWNED_H
#define ICEFENCE_INGEST_OWNED_H

#include "ingest/batch_files.h"

/* Takes a shared lock on the names of the batches' files, until `holder` ends. Every commit that
 * registers files holds it from before it reads their footers, so that none is deleted under it. */
status owned_share_claim(arena *holder, const client *from, const batch_group *all, deadline due,
                         error *err);

/* Whether the batch's files are ours to delete. */
bool owned_by_us(const batch_group *all, const batch_files *item);

/* After the catalog has refused the commit, and its shared claim has ended: deletes the files of
 * the owned batches that were in it. On any doubt it fails, and keeps them. */
status owned_delete(client *from, const table_ref *table, const char *table_uuid,
                    const batch_group *all, error *err);

#endif
