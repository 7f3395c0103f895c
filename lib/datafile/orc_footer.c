/* Reads the end of an ORC file. The last byte gives the size of the postscript, and the postscript
 * gives the size and compression of the footer before it. Both are Protocol Buffers
 * (orc_tail.proto). The footer lists the stripes, and the columns as a flattened tree. */
#include "base/codec.h"
#include "datafile/orc.h"

enum {
    MAGIC_BYTES = 3,
    CHUNK_HEADER_BYTES = 3,
    MOST_DECODED_BYTES = 2 * FOOTER_MOST_BYTES,
};

/* By ORC's type kind. Readers disagree about the padding of a char. */
static const struct {
    stored_type type;
    const char *label;
} kinds[] = {
    {STORED_BOOLEAN, "boolean"},
    {STORED_ORC_SHORT, "tinyint"},
    {STORED_ORC_SHORT, "smallint"},
    {STORED_INT32, "int"},
    {STORED_INT64, "bigint"},
    {STORED_FLOAT, "float"},
    {STORED_DOUBLE, "double"},
    {STORED_ORC_STRING, "string"},
    {STORED_BINARY, "binary"},
    {STORED_ORC_LOCAL, "timestamp"},
    {STORED_LIST, "list"},
    {STORED_MAP, "map"},
    {STORED_STRUCT, "struct"},
    {STORED_OTHER, "union"},
    {STORED_DECIMAL, "decimal"},
    {STORED_DATE, "date"},
    {STORED_ORC_STRING, "varchar"},
    {STORED_OTHER, "char"},
    {STORED_ORC_INSTANT, "timestamp with local time zone"},
};

/* Two bytes of input can ask for a whole message, so the parser's memory has a cap. */
typedef struct {
    arena *scope;
    size_t used;
    bool out_of_memory;
} decoder_memory;

static void *decoder_alloc(void *context, size_t size) {
    decoder_memory *memory = context;
    memory->used += size;
    if (memory->used > MOST_DECODED_BYTES)
        return NULL;
    void *block = arena_alloc(memory->scope, size);
    memory->out_of_memory |= !block;
    return block;
}

static void decoder_free(void *context, void *block) {
    (void)context;
    (void)block;
}

/* `*message` is NULL if the bytes do not parse. */
static status decode(arena *scope, const ProtobufCMessageDescriptor *type, slice bytes,
                     const void **message, error *err) {
    decoder_memory memory = {.scope = scope};
    ProtobufCAllocator allocator = {decoder_alloc, decoder_free, &memory};
    *message = protobuf_c_message_unpack(type, &allocator, bytes.size, (const uint8_t *)bytes.data);
    TRY_ALLOC(!memory.out_of_memory, err);
    return footer_check_limit(memory.used, MOST_DECODED_BYTES, "bytes of decoded footer", err);
}

static size_t postscript_size(slice tail) {
    return (uint8_t)tail.data[tail.size - 1];
}

static status read_postscript(arena *scope, slice tail, const Orc__Postscript **out, error *err) {
    if (tail.size == 0 || postscript_size(tail) >= tail.size)
        return ERR_NOT_FOUND;
    slice bytes = {tail.data + tail.size - 1 - postscript_size(tail), postscript_size(tail)};
    const void *message = NULL;
    TRY(decode(scope, &orc__postscript__descriptor, bytes, &message, err));
    *out = message;
    const Orc__Postscript *postscript = *out;
    if (!postscript)
        return ERR_NOT_FOUND;
    /* The magic word is optional here. Without it, the footer's own checks must tell. */
    bool is_orc = postscript->has_magic ? slice_equal(orc_bytes(postscript->magic), slice_of("ORC"))
                                        : postscript->footer_size > 0;
    return is_orc ? OK : ERR_NOT_FOUND;
}

status orc_footer_size(slice tail, uint64_t *size, error *err) {
    SCRATCH(work);
    const Orc__Postscript *postscript = NULL;
    TRY(read_postscript(&work, tail, &postscript, err));
    if (__builtin_add_overflow(postscript->footer_size, postscript_size(tail) + 1, size))
        *size = UINT64_MAX;
    return OK;
}

static status decompress(arena *scope, uint32_t codec_number, slice *bytes, error *err) {
    static const codec_kind codecs[] = {
        [1] = CODEC_DEFLATE, [2] = CODEC_SNAPPY, [4] = CODEC_LZ4, [5] = CODEC_ZSTD};
    if (codec_number == 0)
        return OK;
    if (codec_number >= COUNT_OF(codecs) || codecs[codec_number] == CODEC_NONE)
        return FAIL(err, ERR_UNSUPPORTED,
                    "the file's compression is not supported; use zstd, zlib, snappy or lz4");
    buf plain = buf_make(scope, FOOTER_MOST_BYTES);
    for (slice rest = *bytes; rest.size > 0;) {
        if (rest.size < CHUNK_HEADER_BYTES)
            return FOOTER_DAMAGED(err, "a compressed chunk is cut short");
        const uint8_t *start = (const uint8_t *)rest.data;
        size_t header = (size_t)(start[0] | start[1] << 8 | start[2] << 16);
        slice chunk = {rest.data + CHUNK_HEADER_BYTES, header >> 1};
        if (chunk.size > rest.size - CHUNK_HEADER_BYTES)
            return FOOTER_DAMAGED(err, "a compressed chunk is cut short");
        TRY_IN(codec_decompress(header & 1 ? CODEC_NONE : codecs[codec_number], chunk, &plain, err),
               err, "the footer");
        rest = (slice){chunk.data + chunk.size, rest.size - CHUNK_HEADER_BYTES - chunk.size};
    }
    *bytes = buf_contents(&plain);
    return OK;
}

static status add_stripes(arena *scope, const Orc__Footer *from, int64_t data_end, footer *out,
                          error *err) {
    TRY(footer_check_limit(from->n_stripes, FOOTER_MOST_SPLITS, "stripes", err));
    int64_t *offsets = NEW_ARRAY(scope, int64_t, from->n_stripes);
    TRY_ALLOC(offsets, err);
    int128 rows = 0;
    for (size_t i = 0; i < from->n_stripes; i++) {
        const Orc__Stripe *stripe = from->stripes[i];
        int128 end =
            (int128)stripe->offset + stripe->index_size + stripe->data_size + stripe->footer_size;
        if (stripe->offset < MAGIC_BYTES || end > data_end)
            return FAIL(err, ERR_MALFORMED, "the file is truncated: a stripe lies outside it");
        offsets[i] = (int64_t)stripe->offset;
        rows += stripe->row_count;
    }
    if (rows != from->row_count || rows > INT64_MAX)
        return FOOTER_DAMAGED(err, "the stripes do not add up to the row count");
    out->row_count = (int64_t)rows;
    out->split_offsets = offsets;
    out->split_count = from->n_stripes;
    return OK;
}

typedef struct {
    arena *scope;
    orc_tail tail;
    size_t next; /* types are listed parents first */
} type_walk;

static int32_t field_id(const Orc__Type *type) {
    int64_t id = ABSENT;
    for (size_t i = 0; i < type->n_attributes; i++)
        if (slice_equal(orc_bytes(type->attributes[i]->key), slice_of("iceberg.id")))
            slice_to_int64(orc_bytes(type->attributes[i]->value), &id);
    return id >= 0 && id <= INT32_MAX ? (int32_t)id : ABSENT;
}

static bool has_right_children(const Orc__Type *type, stored_type stored) {
    if (stored == STORED_STRUCT)
        return type->n_names == type->n_children;
    size_t wanted = stored == STORED_LIST ? 1 : stored == STORED_MAP ? 2 : 0;
    return stored == STORED_OTHER || type->n_children == wanted;
}

static status build(type_walk *walk, slice name, size_t depth, const Orc__Stats *parent,
                    file_column *column, error *err) {
    TRY(footer_check_limit(depth, FOOTER_MOST_DEPTH, "levels of nesting", err));
    const Orc__Footer *from = walk->tail.footer;
    size_t index = walk->next++;
    const Orc__Type *type = from->types[index];
    TRY(file_column_init(walk->scope, name, column, err));
    bool known = type->kind < COUNT_OF(kinds);
    column->type = known ? kinds[type->kind].type : STORED_OTHER;
    column->label = known ? kinds[type->kind].label : "an unknown type";
    column->id = field_id(type);
    if (column->type == STORED_DECIMAL) {
        column->precision = (int32_t)type->precision;
        column->scale = (int32_t)type->scale;
    }
    const Orc__Stats *stats = orc_stats_collected(from) ? from->stats[index] : NULL;
    if (stats)
        orc_stats_add(&walk->tail, stats, parent, column);
    column->unbounded = column->lower.is_null && column->null_count != (int64_t)from->row_count;

    if (!has_right_children(type, column->type) || type->n_children > from->n_types - walk->next)
        return FOOTER_DAMAGED(err, "a type has the wrong number of children");
    column->child_count = type->n_children;
    TRY_ALLOC(column->children = NEW_ARRAY(walk->scope, file_column, column->child_count), err);
    bool is_struct = column->type == STORED_STRUCT;
    for (size_t i = 0; i < column->child_count; i++) {
        if (type->children[i] != walk->next || walk->next == from->n_types)
            return FOOTER_DAMAGED(err, "the types do not form a tree");
        TRY(build(walk, is_struct ? orc_bytes(type->names[i]) : slice_of(""), depth + 1,
                  is_struct ? stats : NULL, &column->children[i], err));
    }
    return OK;
}

status orc_footer_parse(arena *scope, arena *work, slice tail, footer *out, error *err) {
    type_walk walk = {.scope = scope};
    TRY(read_postscript(work, tail, &walk.tail.postscript, err));
    slice bytes = {tail.data, (size_t)walk.tail.postscript->footer_size};
    TRY(decompress(work, walk.tail.postscript->codec, &bytes, err));
    const void *message = NULL;
    TRY(decode(work, &orc__footer__descriptor, bytes, &message, err));
    const Orc__Footer *from = walk.tail.footer = message;
    if (!from || from->n_types == 0)
        return FOOTER_DAMAGED(err, "it does not parse");
    if (from->has_encryption)
        return FOOTER_ENCRYPTED(err);
    TRY(footer_check_limit(from->n_types - 1, FOOTER_MOST_COLUMNS, "columns", err));
    TRY(add_stripes(scope, from, out->file_size - (int64_t)tail.size, out, err));
    return build(&walk, slice_of(""), 0, NULL, &out->root, err);
}
