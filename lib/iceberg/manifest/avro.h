/* As much of Avro as Iceberg needs: container files, schemas with their field ids, and the binary
 * encoding. The Avro C library drops field ids and logical types, and has no header keys. */
#ifndef ICEFENCE_ICEBERG_MANIFEST_AVRO_H
#define ICEFENCE_ICEBERG_MANIFEST_AVRO_H

#include "base/codec.h"
#include "json/json.h"

enum {
    AVRO_MOST_DEPTH = 16,
    AVRO_MOST_SCHEMA_BYTES = 1024 * 1024,
    AVRO_MOST_HEADER_KEYS = 1000,
    AVRO_NO_ID = -1
};

typedef enum {
    AVRO_NULL,
    AVRO_BOOLEAN,
    AVRO_INT,
    AVRO_LONG,
    AVRO_FLOAT,
    AVRO_DOUBLE,
    AVRO_BYTES,
    AVRO_STRING,
    AVRO_FIXED,
    AVRO_ENUM,
    AVRO_RECORD,
    AVRO_ARRAY,
    AVRO_MAP,
    AVRO_UNION,
} avro_kind;

typedef struct avro_type avro_type;

typedef struct {
    int32_t id;       /* or AVRO_NO_ID */
    const char *name; /* only in a record */
    avro_type *type;
} avro_field;

struct avro_type {
    avro_kind kind;
    int32_t size;        /* of a fixed */
    int32_t height;      /* the levels of nesting below it */
    const char *logical; /* or NULL */
    avro_field *fields;  /* a record's fields, a union's branches, or an array's or map's item */
    size_t count;
};

/* Recursive types are refused. */
status avro_schema_parse(arena *scope, slice text, avro_type **out, error *err);

/* The type itself, or the first branch of a union that is not null. */
avro_type *avro_present(avro_type *type);

/* Decoding. The first fault is kept and ends the input, so a run of reads needs one check. */

typedef struct {
    const uint8_t *at;
    const uint8_t *end;
    int64_t steps_left; /* values can take no bytes, so bytes alone do not bound the work */
    const char *fault;
} avro_cursor;

avro_cursor avro_cursor_over(slice bytes);
void avro_fail(avro_cursor *in, const char *fault);
int64_t avro_long_slow(avro_cursor *in);

static inline int64_t avro_long(avro_cursor *in) {
    if (in->at == in->end || *in->at >= 0x80)
        return avro_long_slow(in);
    uint8_t byte = *in->at++;
    return (byte >> 1) ^ -(int64_t)(byte & 1);
}

slice avro_take(avro_cursor *in, int64_t size);

/* Reads a union's tag and gives the branch; any other type is given back. Null after a fault. */
const avro_type *avro_branch(avro_cursor *in, const avro_type *type);

/* These read a value of `type`, which may be a union; a value of another kind is a fault. */
void avro_skip(avro_cursor *in, const avro_type *type);
int64_t avro_integer(avro_cursor *in, const avro_type *type, int64_t if_null);
slice avro_bytes(avro_cursor *in, const avro_type *type); /* a null has `data == NULL` */

/* Begins a record or an array: its type, or NULL for a null. */
const avro_type *avro_enter(avro_cursor *in, const avro_type *type, avro_kind kind);

bool avro_next_block(avro_cursor *in, int64_t *left);

/* `for (int64_t left = 0; avro_next_item(in, &left);)` runs once per item of an array or map. */
static inline bool avro_next_item(avro_cursor *in, int64_t *left) {
    return (--*left > 0 && !in->fault) || avro_next_block(in, left);
}

/* Reading a container file. */

typedef struct {
    pairs header; /* the keys that hold short text */
    avro_type *record;
    codec_kind codec;
    size_t record_count;
    slice blocks;
} avro_file;

/* Reads the header and checks the framing of every block. */
status avro_file_open(arena *scope, slice contents, size_t most_records, avro_file *out,
                      error *err);

/* Decodes record number `index`. What it reads lasts only until it returns. */
typedef status (*avro_visitor)(void *context, size_t index, avro_cursor *in, error *err);

/* The limits are on the decompressed size of one block and of all. */
status avro_file_read(const avro_file *file, size_t block_limit, size_t total_limit,
                      avro_visitor visit, void *context, error *err);

/* Encoding. An optional value is a union of null and its type, in that order. */

void avro_put_long(buf *out, int64_t number);
void avro_put_bytes(buf *out, slice bytes);

/* Writes the tag of an optional value, and returns `present`. */
bool avro_put_present(buf *out, bool present);

/* Encodes record number `index`. */
typedef status (*avro_producer)(void *context, size_t index, buf *out, error *err);

/* Appends a deflated container file of `count` records. */
status avro_file_write(buf *out, slice schema_text, const pairs *header, size_t count,
                       avro_producer produce, void *context, error *err);

#endif
