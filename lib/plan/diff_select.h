/* SQL that finds single rows within the files that stay in a snapshot_diff. It works on the columns
 * of a numbered snapshot_rows_select, wherever those rows now are.
 *
 * Each function appends to `out`, and fails with ERR_LIMIT if the text does not fit. */
#ifndef ICEFENCE_PLAN_DIFF_SELECT_H
#define ICEFENCE_PLAN_DIFF_SELECT_H

#include "clickhouse/statement.h"
#include "plan/snapshot_diff.h"

/* A condition: the row is from one of these files, of which there is at least one. */
void diff_write_files(buf *out, const table_file *files, size_t count);

#define DIFF_POSITION "(" FILE_NUMBER_COLUMN ", " POSITION_COLUMN ")"

/* A SELECT of the DIFF_POSITION of each row of these files that a table of numbered rows has,
 * and `other` lacks. */
status diff_select_positions(buf *out, const sql_table *stored, snapshot_rows *other,
                             const table_file *files, size_t count, error *err);

/* A numbered SELECT of the rows of these files that `own` has and `other` lacks. */
status diff_select_rows(buf *out, snapshot_rows *own, snapshot_rows *other, const table_file *files,
                        size_t count, error *err);

/* An expression for a row of the group's files, which was deleted if that is IN the SELECT below.
 */
void diff_write_key(buf *out, const key_deletes *group);

/* A SELECT of the keys in `count` of the group's delete files, from `first` on. ERR_UNSUPPORTED if
 * they cannot be read alone; a diff without `key_columns` then leaves them to the reader. */
status diff_select_keys(buf *out, const snapshot_diff *diff, const key_deletes *group, size_t first,
                        size_t count, error *err);

#endif
