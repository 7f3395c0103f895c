/* Copies an ORC footer and its postscript, member by member. Columns get their shown names and lose
 * their ids. The statistics of the file and of its stripes go, which keeps the footer small
 * although it is no longer compressed; the row index, which lies in the stripes, still skips rows.
 *
 * It walks the Protocol Buffers encoding itself, because it must pass on members that it does not
 * know, in place. */
#include "base/codec.h"
#include "gateway/derive/footer_formats.h"

/* Field numbers in orc_proto.proto. */
enum {
    POSTSCRIPT_FOOTER_SIZE = 1,
    POSTSCRIPT_CODEC = 2,
    POSTSCRIPT_CHUNK_SIZE = 3,
    POSTSCRIPT_METADATA_SIZE = 5,
    FOOTER_TYPES = 4,
    FOOTER_KEY_VALUES = 5,
    FOOTER_STATISTICS = 7,
    FOOTER_INDEX_STRIDE = 8,
    FOOTER_ENCRYPTION = 10,
    TYPE_CHILDREN = 2,
    TYPE_NAMES = 3,
    TYPE_ATTRIBUTES = 7,
    ATTRIBUTE_KEY = 1,
    ATTRIBUTE_VALUE = 2
};

enum {
    WIRE_NUMBER = 0,
    WIRE_64_BITS = 1,
    WIRE_BYTES = 2,
    WIRE_32_BITS = 5,
    CHUNK_HEADER_BYTES = 3,
    MOST_CHUNK_BYTES = 64 * 1024
};

typedef struct {
    slice rest;
    bool broken;
    uint64_t field; /* the rest describes the member that next_member found */
    uint64_t number;
    slice bytes;
    slice whole;
} message;

static slice take(message *in, uint64_t size) {
    in->broken |= size > in->rest.size;
    slice taken = {in->rest.data, in->broken ? 0 : (size_t)size};
    in->rest = (slice){in->rest.data + taken.size, in->rest.size - taken.size};
    return taken;
}

static uint64_t take_varint(message *in) {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && in->rest.size > 0; shift += 7) {
        uint8_t byte = (uint8_t)*in->rest.data++;
        in->rest.size--;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    in->broken = true;
    return 0;
}

static bool next_member(message *in) {
    if (in->broken || in->rest.size == 0)
        return false;
    const char *start = in->rest.data;
    uint64_t tag = take_varint(in), wire = tag & 7;
    in->field = tag >> 3;
    const char *value = in->rest.data;
    in->number = wire == WIRE_NUMBER || wire == WIRE_BYTES ? take_varint(in) : 0;
    if (wire == WIRE_NUMBER) /* which makes it a packed list of one */
        in->bytes = (slice){value, (size_t)(in->rest.data - value)};
    else if (wire == WIRE_BYTES || wire == WIRE_64_BITS || wire == WIRE_32_BITS)
        in->bytes = take(in, wire == WIRE_BYTES ? in->number : wire == WIRE_64_BITS ? 8 : 4);
    else
        in->broken = true;
    in->whole = (slice){start, (size_t)(in->rest.data - start)};
    return !in->broken;
}

static message find_member(slice bytes, uint64_t field) {
    for (message in = {.rest = bytes}; next_member(&in);)
        if (in.field == field)
            return in;
    return (message){.bytes = slice_of("")};
}

static void put_bytes(buf *out, uint64_t field, slice bytes) {
    put_varint(out, field << 3 | WIRE_BYTES);
    put_varint(out, bytes.size);
    buf_slice(out, bytes);
}

static status expand(slice stored, uint64_t codec, buf *plain, error *err) {
    static const codec_kind codecs[] = {
        [1] = CODEC_DEFLATE, [2] = CODEC_SNAPPY, [4] = CODEC_LZ4, [5] = CODEC_ZSTD};
    if (codec == 0)
        return codec_decompress(CODEC_NONE, stored, plain, err);
    if (codec >= COUNT_OF(codecs) || codecs[codec] == CODEC_NONE)
        return FAIL(err, ERR_UNSUPPORTED, "its compression is not zstd, zlib, snappy or lz4");
    for (message in = {.rest = stored}; in.rest.size > 0;) {
        const uint8_t *start = (const uint8_t *)take(&in, CHUNK_HEADER_BYTES).data;
        size_t header = in.broken ? 0 : (size_t)(start[0] | start[1] << 8 | start[2] << 16);
        slice chunk = take(&in, header >> 1);
        if (in.broken)
            return DAMAGED_FOOTER(err);
        TRY(codec_decompress(header & 1 ? CODEC_NONE : codecs[codec], chunk, plain, err));
    }
    return OK;
}

/* Fills in a column, and the names of its children, which ORC keeps with their parent. With
 * `renamed`, appends the type with its children's shown names instead. */
static status visit_type(footer_edit *edit, size_t index, slice type, buf *renamed, error *err) {
    SCRATCH(work);
    stored_column *columns = edit->columns.items;
    VECTOR(size_t) children = {0};
    size_t names = 0;
    message in = {.rest = type};
    while (next_member(&in)) {
        for (message list = {.rest = in.bytes}; in.field == TYPE_CHILDREN && list.rest.size > 0;) {
            size_t *child = VECTOR_PUSH(&work, &children);
            TRY_ALLOC(child, err);
            if ((*child = take_varint(&list)) <= index || *child >= edit->columns.count)
                return DAMAGED_FOOTER(err);
        }
        int64_t id = ABSENT;
        if (in.field == TYPE_NAMES && names == children.count)
            return DAMAGED_FOOTER(err);
        if (in.field == TYPE_NAMES && renamed)
            put_bytes(renamed, TYPE_NAMES, columns[children.items[names++]].shown_name);
        else if (in.field == TYPE_NAMES)
            columns[children.items[names++]].name = in.bytes;
        else if (in.field != TYPE_ATTRIBUTES && renamed)
            buf_slice(renamed, in.whole);
        else if (in.field == TYPE_ATTRIBUTES &&
                 slice_equal(find_member(in.bytes, ATTRIBUTE_KEY).bytes, slice_of("iceberg.id")) &&
                 slice_to_int64(find_member(in.bytes, ATTRIBUTE_VALUE).bytes, &id))
            columns[index].id = (int32_t)id;
    }
    columns[index].child_count = children.count;
    return in.broken ? DAMAGED_FOOTER(err) : OK;
}

static status read_types(footer_edit *edit, slice plain, error *err) {
    for (message in = {.rest = plain}; next_member(&in);) {
        if (in.field != FOOTER_TYPES)
            continue;
        TRY(footer_check_limit(edit->columns.count, FOOTER_MOST_COLUMNS, "columns", err));
        stored_column *column = VECTOR_PUSH(edit->work, &edit->columns);
        TRY_ALLOC(column, err);
        *column = (stored_column){.name = slice_of(""), .id = ABSENT};
    }
    size_t index = 0;
    for (message in = {.rest = plain}; next_member(&in);)
        if (in.field == FOOTER_TYPES)
            TRY(visit_type(edit, index++, in.bytes, NULL, err));
    return columns_rename(edit, err);
}

/* The bounds in the index leave out NaNs, and a field's index leaves out the NULLs of its struct.
 */
static bool index_misleads(const footer_edit *edit) {
    const data_type *columns = &edit->shown->columns.columns;
    for (size_t i = 0; i < columns->field_count; i++)
        if (columns->fields[i].type.kind == TYPE_STRUCT)
            return true;
    return edit->file->may_hold_nan;
}

static status copy_footer(footer_edit *edit, slice plain, buf *out, error *err) {
    buf type = buf_make(edit->work, out->limit);
    size_t index = 0;
    message in = {.rest = plain};
    while (next_member(&in)) {
        if (in.field == FOOTER_ENCRYPTION)
            return FAIL(err, ERR_UNSUPPORTED, "it is encrypted, which ClickHouse cannot read");
        if (in.field == FOOTER_TYPES) {
            buf_truncate(&type, 0);
            TRY(visit_type(edit, index++, in.bytes, &type, err));
            TRY(buf_check(&type, "its derived footer", err));
            put_bytes(out, FOOTER_TYPES, buf_contents(&type));
        } else if (in.field != FOOTER_KEY_VALUES && in.field != FOOTER_STATISTICS &&
                   /* Without a stride the reader ignores the index. */
                   (in.field != FOOTER_INDEX_STRIDE || !index_misleads(edit))) {
            buf_slice(out, in.whole);
        }
    }
    return in.broken ? DAMAGED_FOOTER(err) : buf_check(out, "its derived footer", err);
}

/* A compressed file may hold chunks that are marked as stored as they are. */
static void put_plain_chunks(buf *out, slice plain, uint64_t chunk_size) {
    size_t most = chunk_size && chunk_size < MOST_CHUNK_BYTES ? chunk_size : MOST_CHUNK_BYTES;
    for (size_t at = 0; at < plain.size; at += most) {
        size_t size = plain.size - at < most ? plain.size - at : most;
        for (int shift = 0; shift < 8 * CHUNK_HEADER_BYTES; shift += 8)
            buf_char(out, (char)((size << 1 | 1) >> shift));
        buf_append(out, plain.data + at, size);
    }
}

status orc_footer_edit(footer_edit *edit, slice tail, error *err) {
    size_t postscript_size = (uint8_t)tail.data[tail.size - 1];
    if (postscript_size >= tail.size)
        return DAMAGED_FOOTER(err);
    slice stored = {tail.data, tail.size - 1 - postscript_size};
    slice postscript = {tail.data + stored.size, postscript_size};
    if (find_member(postscript, POSTSCRIPT_FOOTER_SIZE).number != stored.size)
        return FAIL(err, ERR_MALFORMED, "it is not an ORC file, as its manifest says");
    uint64_t codec = find_member(postscript, POSTSCRIPT_CODEC).number;
    buf plain = buf_make(edit->work, FOOTER_MOST_BYTES), shown = plain, *out = &edit->footer;
    TRY(expand(stored, codec, &plain, err));
    TRY(read_types(edit, buf_contents(&plain), err));
    TRY(copy_footer(edit, buf_contents(&plain), codec ? &shown : out, err));
    put_plain_chunks(out, buf_contents(&shown),
                     find_member(postscript, POSTSCRIPT_CHUNK_SIZE).number);

    size_t footer_end = out->size;
    put_varint(out, POSTSCRIPT_FOOTER_SIZE << 3 | WIRE_NUMBER);
    put_varint(out, footer_end);
    for (message in = {.rest = postscript}; next_member(&in);)
        if (in.field != POSTSCRIPT_FOOTER_SIZE && in.field != POSTSCRIPT_METADATA_SIZE)
            buf_slice(out, in.whole);
    if (out->size - footer_end > UINT8_MAX)
        return DAMAGED_FOOTER(err);
    buf_char(out, (char)(out->size - footer_end));
    return OK;
}
