/* The Parquet writers that are known to write false statistics. A file names its writer in
 * `created_by`, and each row below says which of that writer's columns cannot be trusted, and in
 * what. Faults that show in the statistics themselves, such as a minimum above the maximum, need no
 * row: parquet_stats.c catches those for every writer. */
#include "datafile/parquet.h"

static bool any_column(const parquet_leaf *leaf) {
    (void)leaf;
    return true;
}

static bool byte_array(const parquet_leaf *leaf) {
    return leaf->physical == PHYSICAL_BYTES;
}

static bool byte_decimal(const parquet_leaf *leaf) {
    return leaf->column->type == STORED_DECIMAL && leaf->physical >= PHYSICAL_BYTES;
}

static bool wide_integer(const parquet_leaf *leaf) {
    const file_column *column = leaf->column;
    return column->type == STORED_FIXED && (column->length == 16 || column->length == 32);
}

#define ARROW "parquet-cpp-arrow version "
#define ARROW_BEFORE_4 "parquet-cpp version "

static const struct {
    const char *prefix;
    int64_t fixed_in; /* the major version that follows the prefix, or 0 for all versions */
    bool (*affects)(const parquet_leaf *leaf);
    unsigned faults;
} known_faults[] = {
    /* Decimals of equal sign were compared wrongly. */
    {ARROW_BEFORE_4, 0, byte_decimal, WRONG_ORDER},
    /* The nulls of a dictionary array went uncounted (ARROW-12513). */
    {ARROW_BEFORE_4, 0, byte_array, WRONG_NULL_COUNT},
    {ARROW, 6, byte_array, WRONG_NULL_COUNT},
    /* The bounds of a dictionary array came from its first chunk only (Arrow's GH-15042). */
    {ARROW, 11, byte_array, WRONG_BOUNDS},
    /* These may be 128- or 256-bit integers, which are little-endian. */
    {"ClickHouse", 0, wide_integer, WRONG_ORDER},
    /* The bounds of pages are merged as unsigned bytes (Polars' #29347). */
    {"Polars", 0, byte_decimal, WRONG_BOUNDS},
    /* Early Polars: a maximum could be too low (its #7842). */
    {"Arrow2", 0, any_column, WRONG_BOUNDS},
};

/* 0 if `version` does not start with a number and a dot. */
static int64_t major_version(slice version) {
    const char *dot = memchr(version.data, '.', version.size);
    int64_t major = 0;
    return dot && slice_to_int64((slice){version.data, (size_t)(dot - version.data)}, &major)
               ? major
               : 0;
}

unsigned parquet_writer_faults(slice created_by, const parquet_leaf *leaf) {
    unsigned faults = 0;
    for (size_t i = 0; i < COUNT_OF(known_faults); i++) {
        size_t size = strlen(known_faults[i].prefix);
        if (created_by.size < size || memcmp(created_by.data, known_faults[i].prefix, size) != 0)
            continue;
        int64_t major = major_version((slice){created_by.data + size, created_by.size - size});
        bool is_fixed = known_faults[i].fixed_in > 0 && major >= known_faults[i].fixed_in;
        if (!is_fixed && known_faults[i].affects(leaf))
            faults |= known_faults[i].faults;
    }
    return faults;
}
