/* A single value of a primitive type, and its encoding in bounds and partition tuples. */
#ifndef ICEFENCE_ICEBERG_VALUE_H
#define ICEFENCE_ICEBERG_VALUE_H

#include "iceberg/schema.h"

__extension__ typedef __int128 int128;

/* Which member of a scalar a type uses. */
typedef enum {
    HOLDS_INTEGER, /* boolean (0 or 1), int, long, date, time and the timestamps, in their units */
    HOLDS_REAL,    /* float and double */
    HOLDS_DECIMAL, /* the unscaled value */
    HOLDS_BYTES,   /* string, uuid (16 bytes), fixed and binary */
    HOLDS_NOTHING, /* unknown, variant, geometry, geography and nested types have no order */
} scalar_form;

typedef struct {
    type_kind kind;
    bool is_null;
    union {
        int64_t integer;
        double real;
        int128 decimal;
        slice bytes; /* borrowed */
    };
} scalar;

scalar_form scalar_form_of(type_kind kind);
bool scalar_is_nan(const scalar *value);

/* Below, at or above 0. Both must have the same form. Null sorts first, NaN last, -0.0 below 0.0,
 * and bytes as unsigned. */
int scalar_compare(const scalar *a, const scalar *b);

/* Iceberg's single-value encoding. A null gives `data == NULL`, and nothing else does. Bytes are
 * borrowed from `value`. */
status scalar_encode(arena *scope, const scalar *value, slice *encoded, error *err);

typedef struct {
    char bytes[16];
} scalar_room;

/* The same without allocating: a number's bytes are put in `room`. */
slice scalar_bytes(const scalar *value, scalar_room *room);

/* The reverse, also for bytes written before the column was promoted to `type`. Borrows from
 * `encoded`. A wrong size is ERR_MALFORMED, and a type without order ERR_UNSUPPORTED. */
status scalar_decode(const data_type *type, slice encoded, scalar *out, error *err);

/* Reads 1 to 16 bytes of big-endian two's complement, or more if the rest only extends the sign. */
bool decimal_from_bytes(slice bytes, int128 *unscaled);

/* The size of the smallest fixed that holds a decimal of `precision` digits. */
size_t decimal_width(int32_t precision);

/* Keeps the first `width` code points of a string or bytes of a binary, which is still a lower
 * bound. Other values are unchanged. */
scalar scalar_truncate_lower(const scalar *value, size_t width);

/* The same for an upper bound: a value that was cut is raised again. `out` is null where no short
 * bound exists. */
status scalar_truncate_upper(arena *scope, const scalar *value, size_t width, scalar *out,
                             error *err);

#endif
