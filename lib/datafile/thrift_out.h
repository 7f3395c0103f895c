/* Writes Thrift's compact protocol, as much as editing a Parquet footer needs. */
#ifndef ICEFENCE_DATAFILE_THRIFT_OUT_H
#define ICEFENCE_DATAFILE_THRIFT_OUT_H

#include "base/buf.h"
#include "datafile/thrift.h"

typedef enum {
    THRIFT_FALSE = 2,
    THRIFT_I32 = 5,
    THRIFT_I64 = 6,
    THRIFT_BINARY = 8,
    THRIFT_LIST = 9,
    THRIFT_STRUCT = 12
} thrift_type;

/* A struct that is being written: `thrift_out fields = {out, 0};`, and thrift_end to close it. */
typedef struct {
    buf *out;
    int32_t last_id;
} thrift_out;

/* A number in groups of seven bits, as Protocol Buffers write it too. */
static inline void put_varint(buf *out, uint64_t bits) {
    for (; bits >= 0x80; bits >>= 7)
        buf_char(out, (char)(bits | 0x80));
    buf_char(out, (char)bits);
}

static inline void thrift_put_number(buf *out, int64_t number) {
    put_varint(out, (uint64_t)number << 1 ^ (number < 0 ? UINT64_MAX : 0));
}

static inline void thrift_put_field(thrift_out *to, int32_t id, int type) {
    int32_t step = id - to->last_id;
    bool is_short = step > 0 && step < 16;
    buf_char(to->out, (char)(is_short ? step << 4 | type : type));
    if (!is_short)
        thrift_put_number(to->out, id);
    to->last_id = id;
}

static inline void thrift_put_int(thrift_out *to, int32_t id, thrift_type type, int64_t number) {
    thrift_put_field(to, id, (int)type);
    thrift_put_number(to->out, number);
}

static inline void thrift_put_bytes(thrift_out *to, int32_t id, slice bytes) {
    thrift_put_field(to, id, THRIFT_BINARY);
    put_varint(to->out, bytes.size);
    buf_slice(to->out, bytes);
}

static inline thrift_out thrift_put_struct(thrift_out *to, int32_t id) {
    thrift_put_field(to, id, THRIFT_STRUCT);
    return (thrift_out){to->out, 0};
}

/* The elements must follow. */
static inline void thrift_put_list(thrift_out *to, int32_t id, thrift_type type, size_t count) {
    thrift_put_field(to, id, THRIFT_LIST);
    buf_char(to->out, (char)((count < 15 ? count : 15) << 4 | type));
    if (count >= 15)
        put_varint(to->out, count);
}

static inline void thrift_end(const thrift_out *to) {
    buf_char(to->out, 0);
}

static inline void thrift_copy_value(buf *out, thrift *in) {
    const uint8_t *start = in->at;
    thrift_skip(in);
    buf_append(out, start, (size_t)(in->at - start));
}

static inline void thrift_copy_field(thrift_out *to, int32_t id, thrift *in) {
    thrift_put_field(to, id, in->type);
    thrift_copy_value(to->out, in);
}

#endif
