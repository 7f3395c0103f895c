/* Reads Thrift's compact protocol in place. Bad input, or a value of another type than the one
 * asked for, marks the reader broken; from then on it gives zeros and ends every loop. */
#ifndef ICEFENCE_DATAFILE_THRIFT_H
#define ICEFENCE_DATAFILE_THRIFT_H

#include "base/text.h"

typedef struct {
    const uint8_t *at;
    const uint8_t *end;
    uint8_t type; /* of the value at `at` */
    bool broken;
} thrift;

typedef struct {
    size_t count; /* never more than the bytes that remain */
    size_t taken;
    uint8_t type;
} thrift_list;

/* A reader that stands at a struct. */
thrift thrift_open(slice bytes);

/* Steps to a struct's next field, which must then be read or skipped. `*id` starts as 0. */
bool thrift_next_field(thrift *in, int32_t *id);
#define THRIFT_EACH(id, in) for (int32_t(id) = 0; thrift_next_field(in, &(id));)

/* Enters a list; then each step is followed by reading or skipping one element. */
thrift_list thrift_enter_list(thrift *in);
bool thrift_next_element(thrift *in, thrift_list *list);

/* Any integer; a boolean field is 0 or 1. */
int64_t thrift_int(thrift *in);
int32_t thrift_int32(thrift *in);
slice thrift_bytes(thrift *in);
void thrift_skip(thrift *in);

/* Skips a value, and returns a reader that stands at it. */
thrift thrift_defer(thrift *in);

/* Skips a union, and returns the id of its member. */
int32_t thrift_choice(thrift *in);

#endif
