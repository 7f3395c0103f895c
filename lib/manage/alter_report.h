/* Says how two definitions of a table differ, and which command leads back to the first. */
#ifndef ICEFENCE_MANAGE_ALTER_REPORT_H
#define ICEFENCE_MANAGE_ALTER_REPORT_H

#include "manage/alter.h"

void alter_describe(const resolved_table *table, const alter_request *request,
                    const table_definition *before, const table_definition *after,
                    change_report *report);

#endif
