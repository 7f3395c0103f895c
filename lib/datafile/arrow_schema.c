/* The schema is a FlatBuffer in base64. Slots and numbers are those of Message.fbs and Schema.fbs.
 * Position 0 stands for what is absent or out of range, and reads as 0. */
#include "datafile/arrow_schema.h"

#include "datafile/footer.h"

#include <openssl/evp.h>

enum {
    PREFIX_BYTES = 8, /* a marker and a length */
    MESSAGE_HEADER = 2,
    SCHEMA_FIELDS = 1,
    FIELD_NAME = 0,
    FIELD_TYPE_KIND = 2,
    FIELD_TYPE = 3,
    FIELD_CHILDREN = 5,
    TIMESTAMP_ZONE = 1,
    DECIMAL_BITS = 2,
    KIND_DECIMAL = 7,
    KIND_TIMESTAMP = 10,
    KIND_DURATION = 18,
};

typedef struct {
    slice bytes;
    size_t visits_left; /* offsets may share fields, so the size does not bound the work */
} flatbuffer;

static uint32_t number_at(const flatbuffer *in, size_t position, size_t size) {
    uint32_t number = 0;
    if (position == 0 || position > in->bytes.size || size > in->bytes.size - position)
        return 0;
    while (size-- > 0)
        number = number << 8 | (uint8_t)in->bytes.data[position + size];
    return number;
}

static size_t follow(const flatbuffer *in, size_t position) {
    size_t offset = number_at(in, position, 4);
    return offset > 0 && offset < in->bytes.size - position ? position + offset : 0;
}

static size_t slot(const flatbuffer *in, size_t table, size_t index) {
    size_t slots = table - (size_t)(int32_t)number_at(in, table, 4);
    size_t entry = 4 + 2 * index;
    size_t offset = entry < number_at(in, slots, 2) ? number_at(in, slots + entry, 2) : 0;
    return offset > 0 ? table + offset : 0;
}

static slice text_in(const flatbuffer *in, size_t table, size_t index) {
    size_t start = follow(in, slot(in, table, index));
    size_t size = number_at(in, start, 4);
    bool fits = size > 0 && size <= in->bytes.size - start - 4;
    return fits ? (slice){in->bytes.data + start + 4, size} : slice_of("");
}

static bool is_utc_or_none(slice zone) {
    static const char *const names[] = {"", "UTC", "+00:00", "Etc/UTC", "Z"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (slice_equal(zone, slice_of(names[i])))
            return true;
    return false;
}

static const char *refused_type(const flatbuffer *in, size_t field) {
    size_t type = follow(in, slot(in, field, FIELD_TYPE));
    uint32_t kind = number_at(in, slot(in, field, FIELD_TYPE_KIND), 1);
    if (kind == KIND_TIMESTAMP && !is_utc_or_none(text_in(in, type, TIMESTAMP_ZONE)))
        return "a timestamp in a zone other than UTC";
    uint32_t bits = kind == KIND_DECIMAL ? number_at(in, slot(in, type, DECIMAL_BITS), 4) : 0;
    if (bits != 0 && bits != 128)
        return "a decimal other than decimal128";
    return kind == KIND_DURATION ? "a duration" : NULL;
}

/* The first field with a refused type in the vector at `fields` or below it, or 0. */
static size_t find_refused(flatbuffer *in, size_t fields, size_t depth) {
    size_t count = depth <= 2 * FOOTER_MOST_DEPTH ? number_at(in, fields, 4) : 0;
    for (size_t i = 1; i <= count && in->visits_left > 0; i++) {
        in->visits_left--;
        size_t field = follow(in, fields + 4 * i);
        if (!refused_type(in, field))
            field = find_refused(in, follow(in, slot(in, field, FIELD_CHILDREN)), depth + 1);
        if (field)
            return field;
    }
    return 0;
}

status arrow_schema_check(arena *scope, slice encoded, const char **finding, error *err) {
    *finding = NULL;
    if (encoded.size == 0)
        return OK;
    SCRATCH(work);
    unsigned char *bytes = arena_alloc(&work, encoded.size);
    TRY_ALLOC(bytes, err);
    int size = EVP_DecodeBlock(bytes, (const unsigned char *)encoded.data, (int)encoded.size);
    flatbuffer in = {{(const char *)bytes, size > 0 ? (size_t)size : 0}, FOOTER_MOST_COLUMNS};
    size_t header = follow(&in, slot(&in, follow(&in, PREFIX_BYTES), MESSAGE_HEADER));
    size_t field = find_refused(&in, follow(&in, slot(&in, header, SCHEMA_FIELDS)), 0);
    if (field) {
        slice name = text_in(&in, field, FIELD_NAME);
        *finding = text_format(scope, "column '%.*s' is marked as %s", SLICE_ARGS(name),
                               refused_type(&in, field));
        TRY_ALLOC(*finding, err);
    }
    return OK;
}
