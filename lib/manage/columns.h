/* Edits a copy of a table's columns as `alter` asks, within Iceberg's rules for schema evolution. A
 * column is a dotted path, in which a list has `element` and a map `value`. */
#ifndef ICEFENCE_MANAGE_COLUMNS_H
#define ICEFENCE_MANAGE_COLUMNS_H

#include "iceberg/definition.h"

/* Each takes a comma-separated list. Types are those of clickhouse/column_list.h. */
typedef enum {
    COLUMNS_ADD,    /* column TYPE */
    COLUMNS_RENAME, /* column TO name */
    COLUMNS_DROP,   /* column */
    COLUMNS_WIDEN,  /* column TYPE */
} column_edit;

/* `columns` is changed in place, and started as a copy of `before`. Added fields have ABSENT ids.
 */
status columns_edit(arena *scope, const data_type *before, column_edit edit, const char *text,
                    data_type *columns, error *err);

#endif
