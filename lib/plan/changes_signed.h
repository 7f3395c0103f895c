/* A step of the change feed, `with-deletes`, over snapshots that are not all appends. */
#ifndef ICEFENCE_PLAN_CHANGES_SIGNED_H
#define ICEFENCE_PLAN_CHANGES_SIGNED_H

#include "plan/changes.h"

#define SIGN_COLUMN "_iceberg_sign"

/* Writes the SELECT to the empty `out`, and fills in `step` but for its `sql`. The columns are the
 * table's, the two of the cursor, which name the step's end, and the sign. */
status changes_signed_step(buf *out, client *from, const resolved_table *table,
                           const changes_request *request, changes_step *step, error *err);

/* The child of an expired cursor among the head's ancestors; NULL if the cursor is retained. */
const snapshot *child_of_expired(const resolved_table *table, int64_t cursor);

#endif
