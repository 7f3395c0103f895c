/* One block from ClickHouse: a line with the row count, then the rows in RowBinary. */
#ifndef ICEFENCE_UDF_BLOCK_H
#define ICEFENCE_UDF_BLOCK_H

#include "function.h"

#include <stdio.h>

enum {
    BLOCK_MOST_ROWS = 16 * 1024 * 1024,
    BLOCK_MOST_BYTES = 64 * 1024 * 1024, /* of its distinct rows */
    BLOCK_MOST_DISTINCT_ROWS = 100 * 1000,
    ARGUMENT_MOST_BYTES = 1024 * 1024
};

typedef struct {
    sql_argument arguments[MOST_PARAMETERS];
    slice answer;
} distinct_row;

typedef struct {
    bool at_end; /* the input closed between blocks */
    VECTOR(distinct_row) distinct;
    VECTOR(uint32_t) rows; /* each one's position in `distinct` */
} block;

/* `parameters` is as in sql_function. */
status block_read(arena *scope, FILE *in, const char *parameters, block *out, error *err);

/* Writes each row's answer, and flushes. */
status block_write(const block *answered, FILE *out, error *err);

#endif
