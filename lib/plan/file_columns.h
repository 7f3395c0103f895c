/* Finds which column of a data file holds each field of the table's schema. file_list.c needs that
 * because ClickHouse reads plain files by column name. */
#ifndef ICEFENCE_PLAN_FILE_COLUMNS_H
#define ICEFENCE_PLAN_FILE_COLUMNS_H

#include "datafile/footer.h"

/* Names that the SELECT keeps for its own aliases. */
#define ALIAS_PREFIX "_icefence_"

/* `out` is a struct of the fields of `columns` that the file holds, in their order and with their
 * ids and types, but under the file's names. Fails with ERR_UNSUPPORTED unless reading it by name,
 * and converting it by id, gives what Iceberg's rules give for every field below the top level. */
status file_columns_bind(arena *scope, const table_metadata *table, const data_type *columns,
                         const footer *file, data_type *out, error *err);

#endif
