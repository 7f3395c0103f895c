/* What the parts of the Parquet reader share. parquet_footer.c walks the footer, parquet_schema.c
 * builds the columns, parquet_stats.c merges their statistics, and parquet_writers.c knows which of
 * those to distrust. Numbers are those of parquet.thrift. */
#ifndef ICEFENCE_DATAFILE_PARQUET_H
#define ICEFENCE_DATAFILE_PARQUET_H

#include "datafile/footer_formats.h"
#include "datafile/thrift.h"

typedef enum {
    PHYSICAL_GROUP = -1,
    PHYSICAL_BOOLEAN,
    PHYSICAL_INT32,
    PHYSICAL_INT64,
    PHYSICAL_INT96,
    PHYSICAL_FLOAT,
    PHYSICAL_DOUBLE,
    PHYSICAL_BYTES,
    PHYSICAL_FIXED,
} parquet_physical;

/* A list or map adds two definition levels at most. */
enum {
    PARQUET_MOST_LEVELS = 2 * FOOTER_MOST_DEPTH + 2
};

/* An optional column on the way to a leaf. It is null where the definition level is `level`. */
typedef struct parquet_optional {
    file_column *column;
    int32_t level;
    const struct parquet_optional *outer;
} parquet_optional;

/* What a writer may have got wrong in a column's statistics. */
enum {
    WRONG_ORDER = 1, /* bounds that are equal can still be trusted */
    WRONG_BOUNDS = 2,
    WRONG_NULL_COUNT = 4,
};

/* A column that holds values, as opposed to a struct, list or map. */
typedef struct {
    file_column *column;
    int32_t physical;
    int32_t full_level; /* the definition level of a value */
    const parquet_optional *optionals;

    /* Whether min_value and max_value follow the order of the type. */
    bool ordered;
    unsigned faults;
    int64_t *level_counts; /* per definition level, over all row groups; NULL once unknown */
} parquet_leaf;

typedef VECTOR(parquet_leaf) parquet_leaves;

/* `in` stands at the list of schema elements. `root` lives in `scope`, and `leaves` in `work`. */
status parquet_schema_parse(arena *scope, arena *work, thrift *in, file_column *root,
                            parquet_leaves *leaves, error *err);

/* The WRONG_* flags that apply to `leaf` in a file by this writer. */
unsigned parquet_writer_faults(slice created_by, const parquet_leaf *leaf);

/* Adds a column chunk's statistics to its leaf. A reader with `at == NULL` stands for a member that
 * the chunk lacks. False if they are damaged. */
bool parquet_stats_add(parquet_leaf *leaf, int64_t value_count, thrift statistics, thrift sizes);

/* After the last row group: drops unproven bounds, and sets `own_nulls` of the leaf and its
 * parents. */
void parquet_stats_finish(const parquet_leaf *leaf);

#endif
