/* Writes a changed copy of a Parquet footer. The data pages stay as they are. Open the footer,
 * change the members of the result, and write it, any number of times.
 *
 * The copy has no key-value metadata, where a writer's own schema would undo the changes. */
#ifndef ICEFENCE_DATAFILE_PARQUET_EDIT_H
#define ICEFENCE_DATAFILE_PARQUET_EDIT_H

#include "base/buf.h"
#include "datafile/parquet.h"

#define PARQUET_MAGIC "PAR1"

/* What a column's values are declared to mean. */
typedef enum {
    LABEL_AS_STORED,
    LABEL_NONE,
    LABEL_TIME_MICROS,
    LABEL_LOCAL_MICROS, /* a timestamp without a zone */
    LABEL_LOCAL_NANOS,
} parquet_label;

/* A node of the schema. They are listed parents first, from the root. */
typedef struct {
    int32_t physical;
    size_t child_count;
    bool repeated;

    /* These may be changed. */
    slice name;
    int32_t id; /* or ABSENT */
    parquet_label label;
    bool hides_path; /* its chunks no longer repeat the names that lead to it */
    bool hides_statistics;
} parquet_element;

/* Row groups that follow each other, and the bytes that their pages take. */
typedef struct {
    size_t first;
    size_t count;
    int64_t rows;
    int64_t start;
    int64_t end;
} parquet_run;

typedef VECTOR(parquet_run) parquet_runs;

/* The row groups of several files, for a file of the magic and all their pages in turn. Make
 * `row_groups`, and leave the rest zero. */
typedef struct {
    buf row_groups;
    size_t count;
    int64_t rows;
    int64_t page_bytes;
} parquet_join;

typedef struct {
    thrift stored;
    VECTOR(parquet_element) elements;
    VECTOR(size_t) leaves; /* the elements that hold values */

    /* If set, the footer is for a file of the magic and these pages alone. */
    const parquet_run *only;
    /* If set, these row groups take the place of its own. */
    const parquet_join *joined;

    /* Top-level columns to add. The functions append one SchemaElement or ColumnChunk. */
    size_t added_count;
    status (*put_added_element)(void *context, size_t index, error *err);
    status (*put_added_chunk)(void *context, size_t index, int64_t rows, error *err);
    void *context;
} parquet_edit;

/* `tail` is what footer_size asks for, and is borrowed. */
status parquet_edit_open(arena *scope, slice tail, parquet_edit *out, error *err);

/* A run for each row group. */
status parquet_edit_row_groups(arena *scope, const parquet_edit *edit, parquet_runs *out,
                               error *err);

/* Appends bytes that are equal for files whose row groups can be joined: those that have the same
 * schema and writer. The caller checks `out`. */
status parquet_edit_write_kind(const parquet_edit *edit, buf *out, error *err);

/* Adds the row groups in `edit->only`. */
status parquet_join_add(parquet_join *join, const parquet_edit *edit, error *err);

/* Appends the footer, up to the file's last byte. The caller checks `out`. */
status parquet_edit_write(const parquet_edit *edit, buf *out, error *err);

#endif
