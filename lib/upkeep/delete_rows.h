/* Deletes the rows that match a filter from a branch, so that none of its data files stores them.
 */
#ifndef ICEFENCE_UPKEEP_DELETE_ROWS_H
#define ICEFENCE_UPKEEP_DELETE_ROWS_H

#include "upkeep/rewriter.h"

/* The filter is `options->where`. A row for which it is NULL stays. */
status delete_rows(client *from, const table_ref *table, const rewrite_options *options,
                   rewrite_report *report, error *err);

#endif
