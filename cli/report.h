/* What the commands that change a table's definition or refs print. Each function adds members to
 * the object `out`, and returns false when memory runs out. */
#ifndef ICEFENCE_CLI_REPORT_H
#define ICEFENCE_CLI_REPORT_H

#include "command.h"
#include "iceberg/definition.h"
#include "manage/refs.h"

bool report_definition(arena *scope, const table_definition *table, json *out);
bool report_move(arena *scope, const ref_move *move, json *out);

/* Ends `out` with what changed and how to undo it, and prints it. `out` is NULL if building it ran
 * out of memory. */
status print_change(const invocation *call, const change_report *report, json *out, error *err);

/* Reads --if-head into `*snapshot_id`, which is ABSENT without it. */
status option_if_head(invocation *call, int64_t *snapshot_id, error *err);

/* Reads every --set into `properties`, and --format-version into `*version`. */
status options_of_definition(invocation *call, pairs *properties, int32_t *version, error *err);

#endif
