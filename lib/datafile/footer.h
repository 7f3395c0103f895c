/* What the footer of a Parquet or ORC file says: its columns, row count and statistics, in one form
 * for both formats. A count or bound appears here only if the footer proves it. Nothing in this
 * module does I/O: the caller asks footer_size how much of the file's end to fetch, and passes that
 * to footer_parse. */
#ifndef ICEFENCE_DATAFILE_FOOTER_H
#define ICEFENCE_DATAFILE_FOOTER_H

#include "iceberg/metadata.h"
#include "iceberg/value.h"

/* Past one of these, a file is refused with ERR_LIMIT. */
enum {
    FOOTER_MOST_BYTES = 64 * 1024 * 1024, /* as stored, and once decompressed */
    FOOTER_MOST_COLUMNS = 10 * 1000,      /* at all depths */
    FOOTER_MOST_DEPTH = 32,
    FOOTER_MOST_SPLITS = 100 * 1000, /* row groups or stripes */
};

enum {
    FOOTER_LEAST_TAIL = 256, /* enough of a file's end for footer_size */
    DECIMAL_MOST_DIGITS = 38,
};

typedef enum {
    FILE_PARQUET,
    FILE_ORC,
} file_format;

/* A column's type in the file. Two types are distinct here if some reader treats them differently.
 */
typedef enum {
    STORED_OTHER, /* nothing fits it; see `label` */
    STORED_NULL,  /* Parquet's type for a column in which the writer saw only nulls */
    STORED_BOOLEAN,
    STORED_ORC_SHORT, /* tinyint and smallint */
    STORED_INT32,     /* in Parquet, also all narrower integers */
    STORED_INT64,
    STORED_UINT32,
    STORED_UINT64,
    STORED_FLOAT,
    STORED_DOUBLE,
    STORED_DECIMAL,
    STORED_PADDED_DECIMAL, /* wider than its precision needs, and with a Bloom filter */
    STORED_DATE,
    STORED_TIME_MICROS,
    STORED_LOCAL_MILLIS,
    STORED_LOCAL_MICROS,
    STORED_LOCAL_NANOS,
    STORED_UTC_MILLIS,
    STORED_UTC_MICROS,
    STORED_UTC_NANOS,
    STORED_INT96,
    STORED_ORC_LOCAL, /* ORC's timestamps count nanoseconds */
    STORED_ORC_INSTANT,
    STORED_STRING,
    STORED_ORC_STRING,
    STORED_ENUM, /* also JSON: text under another annotation */
    STORED_BINARY,
    STORED_FIXED,
    STORED_UUID,
    STORED_STRUCT,
    STORED_LIST,
    STORED_MAP,
} stored_type;

/* The ways in which Parquet's specification lets a list be written. */
typedef enum {
    LIST_STANDARD,  /* a LIST group, a repeated group, and the element; also all that is no list */
    LIST_TWO_LEVEL, /* a LIST group, and a repeated element */
    LIST_BARE,      /* only a repeated element */
} list_layout;

typedef struct file_column file_column;
struct file_column {
    const char *name;
    int32_t id; /* or ABSENT */
    stored_type type;
    const char *label; /* the type, for messages */
    int32_t precision; /* decimal */
    int32_t scale;     /* decimal */
    int32_t length;    /* fixed */
    bool required;     /* as declared */
    list_layout layout;
    /* A struct's fields; a list's element; a map's key and value. */
    file_column *children;
    size_t child_count;

    /* Each count is ABSENT where the footer does not prove it. */
    int64_t own_nulls;  /* its nulls in the rows where its parent is not null */
    int64_t null_count; /* its parents' nulls included; meaningless inside a list or map */
    int64_t nan_count;
    int64_t size;
    /* Both null, or they enclose every value but nulls and NaNs. Whatever is stored as an integer
     * is a TYPE_DECIMAL here, in the stored unit; then there are TYPE_DOUBLE and TYPE_BINARY. */
    scalar lower;
    scalar upper;
    bool unbounded; /* it may have values, though it has no bounds */
};

typedef struct footer {
    file_format format;
    int64_t file_size;
    int64_t row_count;
    file_column root; /* a struct */
    const int64_t *split_offsets;
    size_t split_count;
    const char *rare_codec; /* the name of one that needs a plug-in in Java, or NULL */
    const char *arrow_type; /* an Arrow type, named in the file, that PyIceberg refuses, or NULL */
} footer;

/* How many of the file's last bytes footer_parse needs. `tail` is at least FOOTER_LEAST_TAIL of
 * them, or the whole file. */
status footer_size(slice tail, int64_t file_size, size_t *size, error *err);

/* A damaged file is ERR_MALFORMED, and an encrypted one ERR_UNSUPPORTED. The result does not borrow
 * from `tail`. */
status footer_parse(arena *scope, slice tail, int64_t file_size, footer *out, error *err);

/* Refuses a count past its limit; `what` is a plural. */
status footer_check_limit(uint64_t count, size_t most, const char *what, error *err);

/* Whether any column below `parent` has a field id. */
static inline bool file_column_has_ids(const file_column *parent) {
    for (size_t i = 0; i < parent->child_count; i++)
        if (parent->children[i].id != ABSENT || file_column_has_ids(&parent->children[i]))
            return true;
    return false;
}

static inline bool stored_is_nested(stored_type type) {
    return type >= STORED_STRUCT;
}

#endif
