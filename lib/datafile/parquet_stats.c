/* Merges a column's statistics, which Parquet keeps per row group, into one set for the file. If
 * one row group lacks a statistic, the file lacks it too, since a bound that is too narrow loses
 * rows without an error. */
#include "datafile/parquet.h"

#include <endian.h>

typedef struct {
    slice legacy_max, legacy_min; /* always in signed order */
    slice max, min;               /* may be inexact, but still enclose the values */
    int64_t null_count;
    int64_t nan_count;
} chunk_stats;

static chunk_stats read_statistics(thrift *in) {
    chunk_stats out = {.null_count = ABSENT, .nan_count = ABSENT};
    if (!in->at)
        return out;
    THRIFT_EACH (id, in) {
        if (id == 1 || id == 2)
            *(id == 1 ? &out.legacy_max : &out.legacy_min) = thrift_bytes(in);
        else if (id == 5 || id == 6)
            *(id == 5 ? &out.max : &out.min) = thrift_bytes(in);
        else if (id == 3 || id == 9)
            *(id == 3 ? &out.null_count : &out.nan_count) = thrift_int(in);
        else
            thrift_skip(in);
    }
    return out;
}

/* Reads the histogram of definition levels. False unless it accounts for every value. */
static bool read_levels(thrift *in, size_t level_count, int64_t value_count, int64_t *levels) {
    bool complete = false;
    if (!in->at)
        return false;
    THRIFT_EACH (id, in) {
        if (id != 3) {
            thrift_skip(in);
            continue;
        }
        thrift_list list = thrift_enter_list(in);
        int64_t left = value_count;
        complete = list.count == level_count;
        while (thrift_next_element(in, &list)) {
            int64_t count = thrift_int(in);
            complete = complete && count >= 0 && count <= left;
            if (complete)
                left -= levels[list.taken - 1] = count;
        }
        complete = complete && left == 0;
    }
    return complete && !in->broken;
}

static bool is_unsigned(const parquet_leaf *leaf) {
    return leaf->column->type == STORED_UINT32 || leaf->column->type == STORED_UINT64;
}

static scalar decode_32_bits(const parquet_leaf *leaf, const char *bytes) {
    union {
        uint32_t bits;
        float real;
    } value;
    memcpy(&value.bits, bytes, sizeof value.bits);
    value.bits = le32toh(value.bits);
    if (leaf->physical == PHYSICAL_FLOAT)
        return stored_real(value.real);
    return stored_integer(is_unsigned(leaf) ? (int128)value.bits : (int32_t)value.bits);
}

static scalar decode_64_bits(const parquet_leaf *leaf, const char *bytes) {
    union {
        uint64_t bits;
        double real;
    } value;
    memcpy(&value.bits, bytes, sizeof value.bits);
    value.bits = le64toh(value.bits);
    if (leaf->physical == PHYSICAL_DOUBLE)
        return stored_real(value.real);
    return stored_integer(is_unsigned(leaf) ? (int128)value.bits : (int64_t)value.bits);
}

/* Null if the bytes are absent or are no value of the column. */
static scalar decode(const parquet_leaf *leaf, slice bytes) {
    const scalar none = {.is_null = true};
    int128 unscaled = 0;
    switch (bytes.data ? leaf->physical : PHYSICAL_GROUP) {
    case PHYSICAL_BOOLEAN:
        return bytes.size == 1 ? stored_integer(bytes.data[0] != 0) : none;
    case PHYSICAL_INT32:
    case PHYSICAL_FLOAT:
        return bytes.size == 4 ? decode_32_bits(leaf, bytes.data) : none;
    case PHYSICAL_INT64:
    case PHYSICAL_DOUBLE:
        return bytes.size == 8 ? decode_64_bits(leaf, bytes.data) : none;
    case PHYSICAL_FIXED:
    case PHYSICAL_BYTES:
        if (leaf->physical == PHYSICAL_FIXED && bytes.size != (size_t)leaf->column->length)
            return none;
        if (leaf->column->precision == 0)
            return stored_bytes(bytes);
        return decimal_from_bytes(bytes, &unscaled) ? stored_integer(unscaled) : none;
    default:
        return none;
    }
}

static void add_bounds(parquet_leaf *leaf, const chunk_stats *stats) {
    slice min = {0}, max = {0};
    if (stats->min.data && stats->max.data &&
        (leaf->ordered || slice_equal(stats->min, stats->max))) {
        min = stats->min;
        max = stats->max;
    } else if (leaf->physical <= PHYSICAL_INT64 && !is_unsigned(leaf)) {
        /* Not floats: in the writers of that time, a NaN hid the other values of its page. */
        min = stats->legacy_min;
        max = stats->legacy_max;
    }
    scalar lower = decode(leaf, min), upper = decode(leaf, max);
    if (leaf->faults & WRONG_BOUNDS || !stored_bounds_settle(&lower, &upper)) {
        leaf->column->unbounded = true;
        return;
    }
    file_column *column = leaf->column;
    if (column->lower.is_null || scalar_compare(&lower, &column->lower) < 0)
        column->lower = lower;
    if (column->upper.is_null || scalar_compare(&upper, &column->upper) > 0)
        column->upper = upper;
}

static void add_count(int64_t *total, int64_t count, int64_t most) {
    if (*total == ABSENT || count < 0 || count > most ||
        __builtin_add_overflow(*total, count, total))
        *total = ABSENT;
}

bool parquet_stats_add(parquet_leaf *leaf, int64_t value_count, thrift statistics, thrift sizes) {
    chunk_stats stats = read_statistics(&statistics);
    if (leaf->faults & WRONG_NULL_COUNT)
        stats.null_count = ABSENT;
    int64_t levels[PARQUET_MOST_LEVELS] = {0};
    size_t level_count = (size_t)leaf->full_level + 1;
    if (read_levels(&sizes, level_count, value_count, levels)) {
        stats.null_count = value_count - levels[leaf->full_level];
        for (size_t i = 0; leaf->level_counts && i < level_count; i++)
            add_count(&leaf->level_counts[i], levels[i], value_count);
    } else {
        leaf->level_counts = NULL;
    }
    if (leaf->full_level == 0)
        stats.null_count = 0;

    if (stats.null_count == value_count) {
        stats.nan_count = 0;
    } else {
        add_bounds(leaf, &stats);
        /* A NaN gives no bounds, so a chunk with bounds and only one value has no NaN. */
        if (!leaf->column->unbounded && stats.null_count >= 0 &&
            stats.null_count == value_count - 1)
            stats.nan_count = 0;
    }
    add_count(&leaf->column->null_count, stats.null_count, value_count);
    add_count(&leaf->column->nan_count, stats.nan_count, value_count);
    return !statistics.broken && !sizes.broken;
}

void parquet_stats_finish(const parquet_leaf *leaf) {
    file_column *column = leaf->column;
    if (column->unbounded)
        column->lower = column->upper = (scalar){.is_null = true};
    /* null_count adds up the nulls and empty lists of every level. It gives one level's share only
     * if it is 0, or if there is no other level. */
    bool total_is_share = column->null_count == 0 || leaf->full_level == 1;
    for (const parquet_optional *optional = leaf->optionals; optional; optional = optional->outer) {
        int64_t nulls = leaf->level_counts ? leaf->level_counts[optional->level]
                        : total_is_share   ? column->null_count
                                           : ABSENT;
        if (nulls > optional->column->own_nulls)
            optional->column->own_nulls = nulls;
    }
}
