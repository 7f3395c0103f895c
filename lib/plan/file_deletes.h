/* Applies delete files to a file list in SQL, for tables whose deletes ClickHouse's Iceberg reader
 * would get wrong. */
#ifndef ICEFENCE_PLAN_FILE_DELETES_H
#define ICEFENCE_PLAN_FILE_DELETES_H

#include "plan/file_list.h"

/* Ends a SELECT. Under 'break', a profile's limit on a set or a join would bring deleted rows back.
 */
#define WHOLE_SETS                                                                                 \
    " SETTINGS set_overflow_mode = 'throw', join_overflow_mode = 'throw', "                        \
    "group_by_overflow_mode = 'throw', read_overflow_mode = 'throw'"

/* As file_list_select, without the rows that `deletes` remove. Position deletes on ORC files
 * and keys inside a struct are ERR_UNSUPPORTED. */
status file_deletes_select(buf *out, const manifest_source *source, const resolved_table *table,
                           const file_list *data, const table_files *deletes, error *err);

/* In the key of an equality delete a NULL equals a NULL, so a column becomes a flag and a value. */
void write_nullable_key(buf *out, const schema_field *key);

#endif
