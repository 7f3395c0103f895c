/* Compares, encodes and truncates values. Every primitive type is held in one of four forms: an
 * integer, a real, a decimal or bytes. Decoding also takes the narrower encoding that a column had
 * before its type was promoted. */
#include "iceberg/value.h"

#include <math.h>

__extension__ typedef unsigned __int128 uint128;

#define MICROS_PER_DAY INT64_C(86400000000)

scalar_form scalar_form_of(type_kind kind) {
    switch (kind) {
    case TYPE_BOOLEAN:
    case TYPE_INT:
    case TYPE_LONG:
    case TYPE_DATE:
    case TYPE_TIME:
    case TYPE_TIMESTAMP:
    case TYPE_TIMESTAMPTZ:
    case TYPE_TIMESTAMP_NS:
    case TYPE_TIMESTAMPTZ_NS:
        return HOLDS_INTEGER;
    case TYPE_FLOAT:
    case TYPE_DOUBLE:
        return HOLDS_REAL;
    case TYPE_DECIMAL:
        return HOLDS_DECIMAL;
    case TYPE_STRING:
    case TYPE_UUID:
    case TYPE_FIXED:
    case TYPE_BINARY:
        return HOLDS_BYTES;
    default:
        return HOLDS_NOTHING;
    }
}

bool scalar_is_nan(const scalar *value) {
    return !value->is_null && scalar_form_of(value->kind) == HOLDS_REAL && isnan(value->real);
}

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

static int compare_reals(double a, double b) {
    if (isnan(a) || isnan(b))
        return ORDER(isnan(a) != 0, isnan(b) != 0);
    return a == b ? ORDER(signbit(a) == 0, signbit(b) == 0) : ORDER(a, b);
}

static int compare_bytes(slice a, slice b) {
    size_t shared = a.size < b.size ? a.size : b.size;
    int order = shared ? memcmp(a.data, b.data, shared) : 0;
    return order ? order : ORDER(a.size, b.size);
}

int scalar_compare(const scalar *a, const scalar *b) {
    if (a->is_null || b->is_null)
        return ORDER(!a->is_null, !b->is_null);
    switch (scalar_form_of(a->kind)) {
    case HOLDS_INTEGER:
        return ORDER(a->integer, b->integer);
    case HOLDS_REAL:
        return compare_reals(a->real, b->real);
    case HOLDS_DECIMAL:
        return ORDER(a->decimal, b->decimal);
    case HOLDS_BYTES:
        return compare_bytes(a->bytes, b->bytes);
    default:
        return 0;
    }
}

static size_t put_little_endian(uint64_t bits, size_t size, char *out) {
    for (size_t i = 0; i < size; i++)
        out[i] = (char)(bits >> (8 * i));
    return size;
}

static size_t put_decimal(int128 unscaled, char *out) {
    size_t size = 1;
    for (int128 rest = unscaled >> 7; rest != 0 && rest != -1; rest >>= 8)
        size++;
    for (size_t i = 0; i < size; i++)
        out[i] = (char)(unscaled >> (8 * (size - 1 - i)));
    return size;
}

slice scalar_bytes(const scalar *value, scalar_room *room) {
    scalar_form form = scalar_form_of(value->kind);
    if (value->is_null || form == HOLDS_NOTHING)
        return (slice){0};
    if (form == HOLDS_BYTES)
        return value->bytes.data ? value->bytes : slice_of("");
    char *out = room->bytes;
    if (form == HOLDS_DECIMAL)
        return (slice){out, put_decimal(value->decimal, out)};
    if (value->kind == TYPE_FLOAT) {
        float narrow = (float)value->real;
        uint32_t bits = 0;
        memcpy(&bits, &narrow, sizeof bits);
        return (slice){out, put_little_endian(bits, 4, out)};
    }
    bool narrow = value->kind == TYPE_INT || value->kind == TYPE_DATE;
    size_t size = value->kind == TYPE_BOOLEAN ? 1 : narrow ? 4 : 8;
    /* A double's bits are those of the integer that shares its place. */
    return (slice){out, put_little_endian((uint64_t)value->integer, size, out)};
}

status scalar_encode(arena *scope, const scalar *value, slice *encoded, error *err) {
    scalar_room room;
    *encoded = scalar_bytes(value, &room);
    if (encoded->data == room.bytes)
        TRY_ALLOC(encoded->data = slice_copy(scope, *encoded), err);
    return OK;
}

static uint64_t get_little_endian(slice bytes) {
    uint64_t bits = 0;
    for (size_t i = 0; i < bytes.size; i++)
        bits |= (uint64_t)(uint8_t)bytes.data[i] << (8 * i);
    return bits;
}

bool decimal_from_bytes(slice bytes, int128 *unscaled) {
    if (bytes.size == 0)
        return false;
    int128 number = bytes.data[0] & 0x80 ? -1 : 0;
    for (size_t i = 0; i < bytes.size; i++) {
        int128 wider = (int128)((uint128)number << 8 | (uint8_t)bytes.data[i]);
        if (wider >> 8 != number)
            return false;
        number = wider;
    }
    *unscaled = number;
    return true;
}

size_t decimal_width(int32_t precision) {
    int128 largest = 0;
    for (int32_t digit = 0; digit < precision && digit < 38; digit++)
        largest = largest * 10 + 9;
    scalar_room room;
    return put_decimal(largest, room.bytes);
}

static bool decode_integer(type_kind kind, slice bytes, int64_t *number) {
    if (kind == TYPE_BOOLEAN) {
        *number = bytes.size == 1 && bytes.data[0] != 0;
        return bytes.size == 1;
    }
    if (bytes.size == 8) {
        /* Some writers give eight bytes for every integer. */
        *number = (int64_t)get_little_endian(bytes);
        return (kind != TYPE_INT && kind != TYPE_DATE) || *number == (int32_t)*number;
    }
    if (bytes.size != 4)
        return false;
    *number = (int32_t)get_little_endian(bytes);
    if (kind == TYPE_TIMESTAMP || kind == TYPE_TIMESTAMP_NS) {
        int64_t per_day = kind == TYPE_TIMESTAMP ? MICROS_PER_DAY : MICROS_PER_DAY * 1000;
        return !__builtin_mul_overflow(*number, per_day, number);
    }
    return kind == TYPE_INT || kind == TYPE_DATE || kind == TYPE_LONG;
}

static bool decode_real(type_kind kind, slice bytes, double *real) {
    if (bytes.size == 4) {
        uint32_t bits = (uint32_t)get_little_endian(bytes);
        float narrow = 0;
        memcpy(&narrow, &bits, sizeof narrow);
        *real = narrow;
        return true;
    }
    if (bytes.size != 8 || kind != TYPE_DOUBLE)
        return false;
    uint64_t bits = get_little_endian(bytes);
    memcpy(real, &bits, sizeof *real);
    return true;
}

status scalar_decode(const data_type *type, slice encoded, scalar *out, error *err) {
    *out = (scalar){.kind = type->kind, .is_null = !encoded.data};
    if (!encoded.data)
        return OK;
    bool valid = false;
    switch (scalar_form_of(type->kind)) {
    case HOLDS_INTEGER:
        valid = decode_integer(type->kind, encoded, &out->integer);
        break;
    case HOLDS_REAL:
        valid = decode_real(type->kind, encoded, &out->real);
        break;
    case HOLDS_DECIMAL:
        valid = decimal_from_bytes(encoded, &out->decimal);
        break;
    case HOLDS_BYTES:
        out->bytes = encoded;
        valid = type->kind != TYPE_UUID || encoded.size == 16;
        break;
    case HOLDS_NOTHING:
        return FAIL(err, ERR_UNSUPPORTED, "values of type %s have no order", type_name(type).text);
    }
    if (!valid)
        return FAIL(err, ERR_MALFORMED, "%zu bytes are not a value of type %s", encoded.size,
                    type_name(type).text);
    return OK;
}

static bool continues_character(char byte) {
    return (byte & 0xc0) == 0x80;
}

scalar scalar_truncate_lower(const scalar *value, size_t width) {
    scalar cut = *value;
    if (value->is_null || (value->kind != TYPE_STRING && value->kind != TYPE_BINARY))
        return cut;
    for (size_t i = 0; i < value->bytes.size; i++) {
        bool starts = value->kind == TYPE_BINARY || !continues_character(value->bytes.data[i]);
        if (starts && width-- == 0) {
            cut.bytes.size = i;
            break;
        }
    }
    return cut;
}

/* Replaces the character at `text` by the next one and returns its size, or 0 after the last. */
static size_t raise_character(char *text, size_t size) {
    uint32_t point = (uint8_t)text[0] & (size == 1 ? 0x7f : 0x7f >> size);
    for (size_t i = 1; i < size; i++)
        point = point << 6 | (text[i] & 0x3f);
    point = point == 0xd7ff ? 0xe000 : point + 1; /* surrogates are not characters */
    if (point > 0x10ffff)
        return 0;
    size = point < 0x80 ? 1 : point < 0x800 ? 2 : point < 0x10000 ? 3 : 4;
    for (size_t i = size - 1; i > 0; i--, point >>= 6)
        text[i] = (char)(0x80 | (point & 0x3f));
    text[0] = (char)(size == 1 ? point : (0xff00 >> size | point));
    return size;
}

/* These return the size of the shortest value above all that start with `prefix`, or 0. */

static size_t raise_string(char *prefix, size_t size) {
    if (!utf8_valid((slice){prefix, size}))
        return 0;
    while (size > 0) {
        size_t start = size - 1;
        while (continues_character(prefix[start]))
            start--;
        size_t raised = raise_character(prefix + start, size - start);
        if (raised)
            return start + raised;
        size = start;
    }
    return 0;
}

static size_t raise_binary(char *prefix, size_t size) {
    while (size > 0 && (uint8_t)prefix[size - 1] == 0xff)
        size--;
    if (size > 0)
        prefix[size - 1] = (char)((uint8_t)prefix[size - 1] + 1);
    return size;
}

status scalar_truncate_upper(arena *scope, const scalar *value, size_t width, scalar *out,
                             error *err) {
    scalar cut = scalar_truncate_lower(value, width);
    if (scalar_compare(&cut, value) != 0) {
        /* The copy's terminator is the room for a character that grows by a byte. */
        char *prefix = slice_copy(scope, cut.bytes);
        TRY_ALLOC(prefix, err);
        size_t size = cut.kind == TYPE_STRING ? raise_string(prefix, cut.bytes.size)
                                              : raise_binary(prefix, cut.bytes.size);
        cut = (scalar){.kind = cut.kind, .is_null = size == 0, .bytes = {prefix, size}};
    }
    *out = cut;
    return OK;
}
