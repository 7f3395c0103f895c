/* Decodes Avro's binary values in place. The first fault is kept in the cursor and moves it to the
 * end, so callers check once per record. Some values take no bytes, so the cursor also counts its
 * steps: a small file cannot cause unbounded work. */
#include "iceberg/manifest/avro.h"

enum {
    STEPS_PER_BYTE = 8
};

static const char cut_off[] = "a value is cut off";
static const char wrong_type[] = "a field has the wrong type";

avro_cursor avro_cursor_over(slice bytes) {
    const uint8_t *start = (const uint8_t *)(bytes.data ? bytes.data : "");
    return (avro_cursor){start, start + bytes.size, (int64_t)(bytes.size + 1) * STEPS_PER_BYTE,
                         NULL};
}

void avro_fail(avro_cursor *in, const char *fault) {
    in->fault = in->fault ? in->fault : fault;
    in->at = in->end;
    in->steps_left = 0;
}

int64_t avro_long_slow(avro_cursor *in) {
    uint64_t bits = 0;
    const uint8_t *at = in->at;
    for (unsigned shift = 0; shift < 64 && at < in->end; shift += 7) {
        uint8_t byte = *at++;
        bits |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) {
            in->at = at;
            return (int64_t)(bits >> 1) ^ -(int64_t)(bits & 1);
        }
    }
    avro_fail(in, cut_off);
    return 0;
}

slice avro_take(avro_cursor *in, int64_t size) {
    if (size < 0 || size > in->end - in->at) {
        avro_fail(in, cut_off);
        size = 0;
    }
    in->at += size;
    return (slice){(const char *)in->at - size, (size_t)size};
}

static inline const avro_type *branch(avro_cursor *in, const avro_type *type) {
    static const avro_type null_type = {.kind = AVRO_NULL};
    if (--in->steps_left < 0) {
        avro_fail(in, "there are too many empty values");
        return &null_type;
    }
    if (type->kind != AVRO_UNION)
        return type;
    uint64_t tag = (uint64_t)avro_long(in);
    if (tag < type->count)
        return type->fields[tag].type;
    avro_fail(in, "a union has no such branch");
    return &null_type;
}

const avro_type *avro_branch(avro_cursor *in, const avro_type *type) {
    return branch(in, type);
}

bool avro_next_block(avro_cursor *in, int64_t *left) {
    *left = avro_long(in);
    if (*left < 0 && *left != INT64_MIN) {
        *left = -*left;
        avro_long(in); /* the block's size in bytes */
    }
    if (*left < 0 || *left > in->end - in->at)
        avro_fail(in, cut_off);
    return *left > 0 && !in->fault;
}

static void skip_other(avro_cursor *in, const avro_type *type);

/* Statistics are mostly integers, so they get the short way. */
static inline void skip(avro_cursor *in, const avro_type *type) {
    if (type->kind == AVRO_INT || type->kind == AVRO_LONG)
        avro_long(in);
    else
        skip_other(in, branch(in, type));
}

static void skip_other(avro_cursor *in, const avro_type *type) {
    switch (type->kind) {
    case AVRO_INT:
    case AVRO_LONG:
    case AVRO_ENUM:
        avro_long(in);
        break;
    case AVRO_BOOLEAN:
        avro_take(in, 1);
        break;
    case AVRO_FLOAT:
    case AVRO_DOUBLE:
        avro_take(in, type->kind == AVRO_FLOAT ? 4 : 8);
        break;
    case AVRO_BYTES:
    case AVRO_STRING:
    case AVRO_FIXED:
        avro_take(in, type->kind == AVRO_FIXED ? type->size : avro_long(in));
        break;
    case AVRO_RECORD:
        for (size_t i = 0; i < type->count; i++)
            skip(in, type->fields[i].type);
        break;
    case AVRO_ARRAY:
    case AVRO_MAP:
        for (int64_t left = 0; avro_next_item(in, &left);) {
            if (type->kind == AVRO_MAP)
                avro_take(in, avro_long(in));
            skip(in, type->fields[0].type);
        }
        break;
    default:
        break;
    }
}

void avro_skip(avro_cursor *in, const avro_type *type) {
    skip(in, type);
}

int64_t avro_integer(avro_cursor *in, const avro_type *type, int64_t if_null) {
    type = branch(in, type);
    if (type->kind == AVRO_INT || type->kind == AVRO_LONG)
        return avro_long(in);
    if (type->kind == AVRO_BOOLEAN) {
        slice flag = avro_take(in, 1);
        return flag.size && flag.data[0];
    }
    if (type->kind != AVRO_NULL)
        avro_fail(in, wrong_type);
    return if_null;
}

slice avro_bytes(avro_cursor *in, const avro_type *type) {
    type = branch(in, type);
    if (type->kind == AVRO_BYTES || type->kind == AVRO_STRING || type->kind == AVRO_FIXED)
        return avro_take(in, type->kind == AVRO_FIXED ? type->size : avro_long(in));
    if (type->kind != AVRO_NULL)
        avro_fail(in, wrong_type);
    return (slice){0};
}

const avro_type *avro_enter(avro_cursor *in, const avro_type *type, avro_kind kind) {
    type = branch(in, type);
    if (type->kind == kind)
        return type;
    if (type->kind != AVRO_NULL)
        avro_fail(in, wrong_type);
    return NULL;
}
