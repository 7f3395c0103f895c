/* The names of a catalog's tables, as `tables` and `iceberg_tables` list them. */
#ifndef ICEFENCE_TABLE_NAMES_H
#define ICEFENCE_TABLE_NAMES_H

#include "table/resolve.h"

/* `place` is [catalog:][namespace]. The result is sorted, and each name is a table reference. With
 * `for_sql` it holds only those in sql.tables, and keeps to one lookup's deadline. */
status table_names(arena *scope, client *from, slice place, const resolve_options *options,
                   text_list *out, error *err);

#endif
