/* Refuses a rewrite in which ClickHouse may alter a value. A checksum cannot find that, since the
 * same reader computes it. */
#ifndef ICEFENCE_UPKEEP_FIDELITY_H
#define ICEFENCE_UPKEEP_FIDELITY_H

#include "plan/table_files.h"

/* ERR_UNSUPPORTED for a type that ClickHouse cannot carry. Unless `accepts_null_loss`, also for a
 * list, map or struct that the footers of `files` do not prove to be without NULLs. A struct with a
 * required field needs that proof in any case. */
status check_fidelity(const resolved_table *table, const table_files *files, bool accepts_null_loss,
                      error *err);

#endif
