/* Takes export jobs' positions (export/position.h) along when their rows are replayed onto main. */
#ifndef ICEFENCE_MANAGE_EXPORT_POSITIONS_H
#define ICEFENCE_MANAGE_EXPORT_POSITIONS_H

#include "manage/unpublished.h"

/* With a writer's name, the summary key and the table property of its position. */
#define EXPORT_POSITION_PREFIX "icefence.export."

/* Adds each writer's newest position in `chain` to `summary`. It is ERR_FENCED if that writer has
 * brought rows to main that the branch at `head` does not know of. */
status export_positions_carry(arena *scope, const table_metadata *table, const snapshot *head,
                              const snapshot_chain *chain, pairs *summary, error *err);

#endif
