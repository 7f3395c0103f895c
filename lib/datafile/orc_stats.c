/* Takes a column's counts and bounds from ORC's file statistics. A false statistic hides rows from
 * every reader, so one is left out if it contradicts the rest of the footer, or if its writer is
 * known to get it wrong. */
#include "datafile/orc.h"

#include <math.h>

enum {
    WRITER_JAVA = 0,
    WRITER_CPP = 1,
    /* The first versions of the Java writer that got each of these right. */
    VERSION_STRINGS = 1,
    VERSION_TIMESTAMPS = 6,
    VERSION_DECIMALS = 7,
    CALENDAR_PROLEPTIC = 2,
    FIRST_GREGORIAN_DAY = -141427,
    NANOS_PER_MS = 1000 * 1000,
    MS_PER_DAY = 24 * 3600 * 1000,
};

static bool written_since(const orc_tail *tail, uint32_t version) {
    return tail->footer->writer != WRITER_JAVA || tail->postscript->writer_version >= version;
}

/* Readers shift days before 1582 that were written in the Julian calendar. */
static bool calendar_agrees(const orc_tail *tail, int64_t day) {
    return day > FIRST_GREGORIAN_DAY || tail->footer->calendar == CALENDAR_PROLEPTIC ||
           tail->footer->writer == WRITER_CPP;
}

/* The C++ writer shifted local times wrongly in 1.7.0 to 1.7.4, unless its zone was UTC. The footer
 * does not name the zone. */
static bool zone_is_suspect(const orc_tail *tail, const file_column *column) {
    slice version = orc_bytes(tail->footer->software_version);
    return column->type == STORED_ORC_LOCAL && tail->footer->writer == WRITER_CPP &&
           version.size == strlen("1.7.0") && memcmp(version.data, "1.7.", strlen("1.7.")) == 0 &&
           version.data[version.size - 1] < '5';
}

static void bound_integers(const Orc__IntegerRange *range, file_column *column) {
    if (range && range->has_least && range->has_most) {
        column->lower = stored_integer(range->least);
        column->upper = stored_integer(range->most);
    }
}

static void bound_booleans(const Orc__Stats *stats, file_column *column) {
    if (stats->booleans && stats->booleans->n_true_count == 1) {
        column->lower = stored_integer(stats->booleans->true_count[0] == stats->value_count);
        column->upper = stored_integer(stats->booleans->true_count[0] > 0);
    }
}

/* A NaN makes a writer's comparisons fail, and can hide other values. It also shows in the sum. */
static void bound_reals(const Orc__RealRange *range, file_column *column) {
    if (range && range->has_least && range->has_most && range->has_sum && !isnan(range->sum)) {
        column->lower = stored_real(range->least);
        column->upper = stored_real(range->most);
        column->nan_count = 0;
    }
}

/* The C++ writer stops comparing at a NUL. */
static void bound_strings(const Orc__TextRange *range, file_column *column) {
    if (!range || !range->has_least || !range->has_most)
        return;
    slice least = orc_bytes(range->least), most = orc_bytes(range->most);
    if (!memchr(least.data, '\0', least.size) && !memchr(most.data, '\0', most.size)) {
        column->lower = stored_bytes(least);
        column->upper = stored_bytes(most);
    }
}

/* Null unless `text` is a plain decimal that is exact at `scale`. */
static scalar parse_decimal(slice text, int32_t scale) {
    const scalar none = {.is_null = true};
    bool negative = text.size > 0 && text.data[0] == '-', in_fraction = false;
    int128 unscaled = 0;
    if (text.size == (size_t)negative || scale < 0 || scale > DECIMAL_MOST_DIGITS)
        return none;
    for (size_t i = negative; i < text.size; i++) {
        char c = text.data[i];
        if (c == '.' && !in_fraction)
            in_fraction = true;
        else if (c < '0' || c > '9' || (in_fraction && scale-- == 0) ||
                 __builtin_mul_overflow(unscaled, 10, &unscaled) ||
                 __builtin_add_overflow(unscaled, c - '0', &unscaled))
            return none;
    }
    while (scale-- > 0)
        if (__builtin_mul_overflow(unscaled, 10, &unscaled))
            return none;
    return stored_integer(negative ? -unscaled : unscaled);
}

static void bound_decimals(const Orc__TextRange *range, file_column *column) {
    if (range) {
        column->lower = parse_decimal(orc_bytes(range->least), column->scale);
        column->upper = parse_decimal(orc_bytes(range->most), column->scale);
    }
}

static int32_t nanos_or(int32_t stored, int32_t fallback) {
    return stored >= 1 && stored <= NANOS_PER_MS ? stored - 1 : fallback;
}

static void bound_timestamps(const orc_tail *tail, const Orc__TimestampRange *range,
                             file_column *column) {
    if (!range || !range->has_least_ms || !range->has_most_ms ||
        !calendar_agrees(tail, range->least_ms / MS_PER_DAY - 1))
        return;
    const int128 second = 1000 * NANOS_PER_MS;
    int128 least = (int128)range->least_ms * NANOS_PER_MS + nanos_or(range->least_nanos, 0);
    int128 most =
        (int128)range->most_ms * NANOS_PER_MS + nanos_or(range->most_nanos, NANOS_PER_MS - 1);
    /* Before 1970, a time with a fraction may read back one second off. */
    column->lower = stored_integer(least < 0 ? least - second : least);
    column->upper = stored_integer(least < 0 && most < second ? most + second : most);
}

static void add_bounds(const orc_tail *tail, const Orc__Stats *stats, file_column *column) {
    switch (column->type) {
    case STORED_BOOLEAN:
        bound_booleans(stats, column);
        break;
    case STORED_ORC_SHORT:
    case STORED_INT32:
    case STORED_INT64:
        bound_integers(stats->integers, column);
        break;
    case STORED_FLOAT:
    case STORED_DOUBLE:
        bound_reals(stats->reals, column);
        break;
    case STORED_DECIMAL:
        if (written_since(tail, VERSION_DECIMALS))
            bound_decimals(stats->decimals, column);
        break;
    case STORED_DATE:
        if (stats->dates && calendar_agrees(tail, stats->dates->least))
            bound_integers(stats->dates, column);
        break;
    case STORED_ORC_LOCAL:
    case STORED_ORC_INSTANT:
        if (written_since(tail, VERSION_TIMESTAMPS) && !zone_is_suspect(tail, column))
            bound_timestamps(tail, stats->timestamps, column);
        break;
    case STORED_ORC_STRING:
        if (written_since(tail, VERSION_STRINGS))
            bound_strings(stats->strings, column);
        break;
    default:
        break;
    }
    if (!stored_bounds_settle(&column->lower, &column->upper))
        column->lower = column->upper = (scalar){.is_null = true};
}

/* A writer that builds no row index counts nothing, yet writes a count of 0 for every column. The
 * root column gives that away, since it has one value per row. */
bool orc_stats_collected(const Orc__Footer *from) {
    return from->n_stats == from->n_types && from->stats[0]->value_count == from->row_count;
}

/* Some writers fill in the statistics of only some columns, and leave zeros in the others. */
static bool counts_agree(const Orc__Stats *stats, const Orc__Stats *parent) {
    if (!stats->has_value_count || !parent || !parent->has_value_count)
        return true;
    bool claims_no_nulls = stats->has_any_null && !stats->any_null;
    return claims_no_nulls ? stats->value_count == parent->value_count
                           : stats->value_count <= parent->value_count;
}

static int64_t difference(uint64_t total, uint64_t part) {
    return part <= total && total <= INT64_MAX ? (int64_t)(total - part) : ABSENT;
}

void orc_stats_add(const orc_tail *tail, const Orc__Stats *stats, const Orc__Stats *parent,
                   file_column *column) {
    if (stats->has_size && stats->size <= INT64_MAX)
        column->size = (int64_t)stats->size;
    if (!counts_agree(stats, parent))
        return;
    if (stats->has_any_null && !stats->any_null)
        column->own_nulls = 0;
    if (!stats->has_value_count)
        return;
    if (parent && parent->has_value_count)
        column->own_nulls = difference(parent->value_count, stats->value_count);
    column->null_count = difference(tail->footer->row_count, stats->value_count);
    if (stats->value_count > 0)
        add_bounds(tail, stats, column);
}
