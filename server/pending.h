/* A metadata file is pending from before it is written until it is committed. Readers that list
 * a folder would take a leftover for the newest state, so the server deletes the files of
 * commits that never finish. That periodic job is the sweep.
 *
 * Every file gets a row before it is written. The swap that commits the file deletes the row,
 * and fails unless the row is still reserved. The sweep deletes a file only after it has marked
 * the row as abandoned. So no file is both committed and deleted, and a crash leaves none
 * without a row.
 *
 *   (none) -> reserved -> (none, committed)
 *                      -> abandoned, file deleted -> (none, file deleted again minutes later)
 *
 * To save a sync, the swap on a busy table also reserves the name of that table's next file.
 *
 * That argument needs one store. On a copy of it, such as a backup, the sweep drops the
 * reservations that came with the copy, and deletes none of their files. */
#ifndef ICEFENCE_SERVER_PENDING_H
#define ICEFENCE_SERVER_PENDING_H

#include "server/call.h"

/* The change that reserves `file`, and the one that commits it. */
status pending_reserve(call *c, const char *file, row_change *change, error *err);
status pending_commit(call *c, const char *file, row_change *change, error *err);

/* Deletes a file that is known not to be committed. A failure is left to the sweep. */
void pending_discard(call *c, const char *file);

/* For a swap of unknown outcome: deletes the file if it can first make sure that it lost. */
void pending_abandon(call *c, const char *file);

/* Refuses a file that the sweep is going to delete. */
status pending_require_none(call *c, const char *file, error *err);

#endif
