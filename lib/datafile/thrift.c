/* Decodes Thrift's compact protocol straight from the input, without allocating. Integers are
 * zigzag varints. A struct is a run of fields, each with a header that gives its type and id, and
 * ends in a zero byte. */
#include "datafile/thrift.h"

enum {
    WIRE_STOP,
    WIRE_TRUE,
    WIRE_FALSE,
    WIRE_BYTE,
    WIRE_I16,
    WIRE_I32,
    WIRE_I64,
    WIRE_DOUBLE,
    WIRE_BINARY,
    WIRE_LIST,
    WIRE_SET,
    WIRE_MAP,
    WIRE_STRUCT,
    WIRE_UUID,
};

enum {
    MOST_SKIP_DEPTH = 32,
    LONG_LIST = 15
};

thrift thrift_open(slice bytes) {
    const uint8_t *start = (const uint8_t *)bytes.data;
    return (thrift){.at = start, .end = start + bytes.size, .type = WIRE_STRUCT};
}

static bool require(thrift *in, bool condition) {
    in->broken |= !condition;
    return !in->broken;
}

static bool has_bytes(thrift *in, uint64_t count) {
    return require(in, count <= (uint64_t)(in->end - in->at));
}

static uint8_t take_byte(thrift *in) {
    return has_bytes(in, 1) ? *in->at++ : 0;
}

static uint64_t take_varint(thrift *in) {
    uint64_t value = 0;
    for (unsigned shift = 0; require(in, shift < 64); shift += 7) {
        uint8_t byte = take_byte(in);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    return 0;
}

static int64_t take_zigzag(thrift *in) {
    uint64_t value = take_varint(in);
    return (int64_t)(value >> 1) ^ -(int64_t)(value & 1);
}

static slice take_bytes(thrift *in, uint64_t size) {
    if (!has_bytes(in, size))
        return (slice){"", 0};
    in->at += size;
    return (slice){(const char *)in->at - size, (size_t)size};
}

bool thrift_next_field(thrift *in, int32_t *id) {
    if (*id == 0)
        require(in, in->type == WIRE_STRUCT);
    uint8_t header = take_byte(in);
    if (header == WIRE_STOP)
        return false;
    int64_t next = header >> 4 ? *id + (header >> 4) : take_zigzag(in);
    in->type = header & 0x0f;
    *id = (int32_t)next;
    return require(in, next != 0 && next >= INT16_MIN && next <= INT16_MAX);
}

/* In a collection a boolean takes a byte; in a field it is part of the header. */
static uint8_t element_type(uint8_t type) {
    return type == WIRE_TRUE || type == WIRE_FALSE ? WIRE_BYTE : type;
}

thrift_list thrift_enter_list(thrift *in) {
    require(in, in->type == WIRE_LIST || in->type == WIRE_SET);
    uint8_t header = take_byte(in);
    uint64_t count = header >> 4 == LONG_LIST ? take_varint(in) : header >> 4;
    return (thrift_list){has_bytes(in, count) ? (size_t)count : 0, 0, element_type(header & 0x0f)};
}

bool thrift_next_element(thrift *in, thrift_list *list) {
    if (in->broken || list->taken == list->count)
        return false;
    list->taken++;
    in->type = list->type;
    return true;
}

int64_t thrift_int(thrift *in) {
    if (in->type == WIRE_TRUE || in->type == WIRE_FALSE)
        return in->type == WIRE_TRUE;
    if (in->type == WIRE_BYTE)
        return (int8_t)take_byte(in);
    require(in, in->type >= WIRE_I16 && in->type <= WIRE_I64);
    return take_zigzag(in);
}

int32_t thrift_int32(thrift *in) {
    int64_t value = thrift_int(in);
    return require(in, value >= INT32_MIN && value <= INT32_MAX) ? (int32_t)value : 0;
}

slice thrift_bytes(thrift *in) {
    require(in, in->type == WIRE_BINARY);
    return take_bytes(in, take_varint(in));
}

static void skip(thrift *in, int depth);

static void skip_map(thrift *in, int depth) {
    uint64_t count = take_varint(in);
    uint8_t types = count > 0 ? take_byte(in) : 0;
    for (uint64_t i = 0; i < count && !in->broken; i++) {
        in->type = element_type(types >> 4);
        skip(in, depth);
        in->type = element_type(types & 0x0f);
        skip(in, depth);
    }
}

static void skip(thrift *in, int depth) {
    if (!require(in, depth < MOST_SKIP_DEPTH))
        return;
    switch (in->type) {
    case WIRE_DOUBLE:
    case WIRE_UUID:
        take_bytes(in, in->type == WIRE_DOUBLE ? 8 : 16);
        break;
    case WIRE_BINARY:
        thrift_bytes(in);
        break;
    case WIRE_LIST:
    case WIRE_SET:
        for (thrift_list list = thrift_enter_list(in); thrift_next_element(in, &list);)
            skip(in, depth + 1);
        break;
    case WIRE_MAP:
        skip_map(in, depth + 1);
        break;
    case WIRE_STRUCT:
        THRIFT_EACH (id, in)
            skip(in, depth + 1);
        break;
    default:
        thrift_int(in);
    }
}

void thrift_skip(thrift *in) {
    skip(in, 0);
}

thrift thrift_defer(thrift *in) {
    thrift start = *in;
    thrift_skip(in);
    return start;
}

int32_t thrift_choice(thrift *in) {
    int32_t choice = 0;
    THRIFT_EACH (id, in) {
        choice = id;
        thrift_skip(in);
    }
    return choice;
}
