/* The SELECT of an incremental read under `plan = gateway`. A first load reads a whole snapshot, or
 * picks some of its files by their paths. A later step gets a URL that has only the appended files,
 * so its text has the same size however many there are. */
#ifndef ICEFENCE_PLAN_CHANGES_GATEWAY_H
#define ICEFENCE_PLAN_CHANGES_GATEWAY_H

#include "plan/file_plan.h"

/* The rows of `at`: all, or those in the plan's files. */
status gateway_load_select(buf *out, const client *from, const resolved_table *table,
                           const snapshot *at, const file_plan *plan, bool is_whole, error *err);

/* The plan has every file of one or more appends, oldest first. */
status gateway_appends_select(buf *out, const client *from, const resolved_table *table,
                              const file_plan *plan, error *err);

#endif
