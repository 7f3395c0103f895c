/* Applies delete files to a file list in SQL, for tables whose deletes ClickHouse's Iceberg reader
 * would get wrong. */
#ifndef ICEFENCE_PLAN_FILE_DELETES_H
#define ICEFENCE_PLAN_FILE_DELETES_H

#include "plan/file_list.h"

/* As file_list_select, without the rows that `deletes` remove. Position deletes on ORC files
 * and keys inside a struct are ERR_UNSUPPORTED. */
status file_deletes_select(buf *out, const manifest_source *source, const resolved_table *table,
                           const file_list *data, const table_files *deletes, error *err);

#endif
