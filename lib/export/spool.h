/* Holds Parquet on the local disk, until new files are made of its row groups and uploaded. */
#ifndef ICEFENCE_EXPORT_SPOOL_H
#define ICEFENCE_EXPORT_SPOOL_H

#include "datafile/parquet_edit.h"
#include "table/resolve.h"

/* A local file without a name, which ends with `scope` or with the process. A copy with another
 * `size` is a view of the same file that ends there. */
typedef struct {
    int file;
    const char *path;
    int64_t size;
} spool;

status spool_open(arena *scope, const client *from, spool *out, error *err);

/* Writes at `size`, and moves it. */
byte_sink spool_sink(spool *self);

/* A tail_reader, whose context is a spool. */
status spool_tail(const void *context, arena *scope, size_t size, slice *tail, int64_t *file_size,
                  error *err);

/* A Parquet file that is made of the magic, ranges of a spool, and a new footer. */
typedef struct {
    const spool *from;
    const parquet_run *runs;
    size_t run_count;
    slice footer;
} spooled_file;

/* The result borrows `file`. */
byte_source spooled_file_source(spooled_file *file);

#endif
