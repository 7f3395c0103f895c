/* A SELECT over files that are named one by one, and read without ClickHouse's Iceberg reader. They
 * may be data files or delete files. It gives every row of them: file_plan.h applies deletes. */
#ifndef ICEFENCE_PLAN_FILE_LIST_H
#define ICEFENCE_PLAN_FILE_LIST_H

#include "plan/table_files.h"

enum {
    FILE_LIST_MOST_CALLS = 100
};

/* An extra column, such as the snapshot or file that a row is from. It has either `values`, one for
 * each file, or an `expression`. */
typedef struct {
    const char *name;
    const int64_t *values;  /* one per file */
    const char *expression; /* over the reader's virtual columns */
} file_tag;

typedef struct {
    const table_file *files;
    size_t count;             /* at least 1 */
    const data_type *columns; /* found in each file by their field ids */
    const file_tag *tags;     /* follow the columns */
    size_t tag_count;
} file_list;

/* Appends the SELECT, which ends with its FROM clause. It fails with ERR_UNSUPPORTED and the reason
 * if a list would not read the files correctly, and with ERR_LIMIT if the text does not fit `out`.
 * After a failure, discard what was appended. */
status file_list_select(buf *out, const manifest_source *source, const resolved_table *table,
                        const file_list *list, error *err);

#endif
