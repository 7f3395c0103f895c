/* Data files that were handed over, and may be deleted if the catalog refuses them. */
#ifndef ICEFENCE_WRITE_OWNED_H
#define ICEFENCE_WRITE_OWNED_H

#include "write/intake.h"

/* Held by every commit that registers files, from before it reads their footers until it ends. */
status owned_share_claim(arena *holder, const client *from, const intakes *all, deadline due,
                         error *err);

/* Whether the batch's files are ours to delete. */
bool owned_by_us(const intakes *all, const intake *item);

/* After the catalog has refused the commit, and its shared claim has ended: deletes the files of
 * the owned batches that were in it. On any doubt it fails, and keeps them. */
status owned_delete(client *from, const table_ref *table, const intakes *all, error *err);

#endif
