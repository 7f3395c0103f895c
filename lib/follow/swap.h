/* How ledger.c publishes a step that has built a whole new target. */
#ifndef ICEFENCE_FOLLOW_SWAP_H
#define ICEFENCE_FOLLOW_SWAP_H

#include "follow/ledger.h"

/* Puts `copy` in the target's place. Only the caller may ever name `copy` here, and only once. */
status swap_in(const follow_job *job, const sql_table *copy, bool target_exists, error *err);

/* Fails with ERR_NOT_FOUND if there is no such table. A dry run gives "". */
status table_uuid_of(arena *scope, const follow_job *job, const sql_table *table, const char **uuid,
                     error *err);

#endif
