/* Deletes the files that only expired snapshots reached, once their expiry has been committed. */
#ifndef ICEFENCE_UPKEEP_EXPIRE_FILES_H
#define ICEFENCE_UPKEEP_EXPIRE_FILES_H

#include "upkeep/expire.h"
#include "upkeep/upkeep.h"

/* `plan` was made from `base`, and `after` is the catalog's word that it was carried out. Counts
 * the deleted files in `report`, also after a failure. */
status expire_files(const upkeep *on, const resolved_table *base, const expiry_plan *plan,
                    const table_metadata *after, expire_report *report, error *err);

#endif
