/* Reads a Parquet footer, which is the Thrift struct FileMetaData. It first notes where each member
 * lies, then reads the schema, and then the row groups, checking each column chunk against the
 * schema and the file's size. Field numbers are those of parquet.thrift. */
#include "datafile/arrow_schema.h"
#include "datafile/parquet.h"

#include <endian.h>

enum {
    MAGIC_BYTES = 4,
    TRAILER_BYTES = 8, /* the footer's length, and the magic */
    CODEC_LZO = 3,
    CODEC_BROTLI = 4,
    CODEC_LAST_KNOWN = 7,
    ORDER_OF_TYPE = 1,
    ORDER_IEEE_754 = 2,
};

status parquet_footer_size(slice tail, uint64_t *size, error *err) {
    if (tail.size < MAGIC_BYTES + TRAILER_BYTES)
        return ERR_NOT_FOUND;
    const char *end = tail.data + tail.size;
    if (memcmp(end - MAGIC_BYTES, "PARE", MAGIC_BYTES) == 0)
        return FOOTER_ENCRYPTED(err);
    if (memcmp(end - MAGIC_BYTES, "PAR1", MAGIC_BYTES) != 0)
        return ERR_NOT_FOUND;
    uint32_t length = 0;
    memcpy(&length, end - TRAILER_BYTES, sizeof length);
    *size = (uint64_t)le32toh(length) + TRAILER_BYTES;
    return OK;
}

typedef struct {
    bool elsewhere;
    bool has_bloom_filter;
    int64_t physical, codec, value_count, size, data_offset, dictionary_offset;
    thrift statistics, sizes;
} column_chunk;

static void read_chunk_metadata(thrift *in, column_chunk *out) {
    int64_t *const numbers[] = {
        [1] = &out->physical, [4] = &out->codec,       [5] = &out->value_count,
        [7] = &out->size,     [9] = &out->data_offset, [11] = &out->dictionary_offset};
    THRIFT_EACH (id, in) {
        if (id > 0 && (size_t)id < COUNT_OF(numbers) && numbers[id])
            *numbers[id] = thrift_int(in);
        else if (id == 12 || id == 16)
            *(id == 12 ? &out->statistics : &out->sizes) = thrift_defer(in);
        else if (id == 14)
            out->has_bloom_filter = thrift_int(in) > 0;
        else
            thrift_skip(in);
    }
}

static column_chunk read_chunk(thrift *in) {
    column_chunk out = {.physical = PHYSICAL_GROUP};
    THRIFT_EACH (id, in) {
        if (id == 1)
            out.elsewhere = thrift_bytes(in).size > 0;
        else if (id == 3)
            read_chunk_metadata(in, &out);
        else
            thrift_skip(in);
    }
    return out;
}

typedef struct {
    footer *file;
    parquet_leaves leaves;
    int64_t data_end;
} row_group_walk;

static void note_reader_hazards(const column_chunk *chunk, file_column *column, footer *file) {
    if (chunk->codec == CODEC_LZO || chunk->codec == CODEC_BROTLI)
        file->rare_codec = chunk->codec == CODEC_LZO ? "LZO" : "Brotli";
    if (chunk->has_bloom_filter && column->type == STORED_DECIMAL && column->precision > 0 &&
        column->precision <= DECIMAL_MOST_DIGITS &&
        (size_t)column->length > decimal_width(column->precision))
        column->type = STORED_PADDED_DECIMAL;
}

static status add_chunk(row_group_walk *walk, thrift *in, parquet_leaf *leaf, int64_t rows,
                        int64_t *start, error *err) {
    column_chunk chunk = read_chunk(in);
    if (chunk.elsewhere)
        return FAIL(err, ERR_UNSUPPORTED, "the file only describes data that is in other files");
    if (in->broken || chunk.physical != leaf->physical || chunk.value_count < rows)
        return FOOTER_DAMAGED(err, "a column chunk does not agree with the schema");
    if (chunk.codec < 0 || chunk.codec > CODEC_LAST_KNOWN)
        return FAIL(err, ERR_UNSUPPORTED, "the file has an unknown compression codec");
    bool dictionary_first =
        chunk.dictionary_offset > 0 && chunk.dictionary_offset < chunk.data_offset;
    *start = dictionary_first ? chunk.dictionary_offset : chunk.data_offset;
    if (*start < MAGIC_BYTES || chunk.size < 0 || chunk.size > walk->data_end - *start ||
        __builtin_add_overflow(leaf->column->size, chunk.size, &leaf->column->size))
        return FAIL(err, ERR_MALFORMED, "the file is truncated: column '%s' lies outside it",
                    leaf->column->name);
    if (!parquet_stats_add(leaf, chunk.value_count, chunk.statistics, chunk.sizes))
        return FOOTER_DAMAGED(err, "a column's statistics do not parse");
    note_reader_hazards(&chunk, leaf->column, walk->file);
    return OK;
}

/* `*start` is left alone for a group without rows. */
static status add_row_group(row_group_walk *walk, thrift *in, int64_t *start, error *err) {
    thrift chunks = {0};
    int64_t rows = ABSENT;
    THRIFT_EACH (id, in) {
        if (id == 1)
            chunks = thrift_defer(in);
        else if (id == 3)
            rows = thrift_int(in);
        else
            thrift_skip(in);
    }
    if (rows == 0)
        return OK;
    thrift_list list = thrift_enter_list(&chunks);
    if (rows < 0 || chunks.broken || list.count != walk->leaves.count ||
        __builtin_add_overflow(walk->file->row_count, rows, &walk->file->row_count))
        return FOOTER_DAMAGED(err, "a row group does not agree with the schema");
    while (thrift_next_element(&chunks, &list)) {
        int64_t chunk_start = 0;
        TRY(add_chunk(walk, &chunks, &walk->leaves.items[list.taken - 1], rows, &chunk_start, err));
        if (list.taken == 1)
            *start = chunk_start;
    }
    return OK;
}

static status add_row_groups(arena *scope, row_group_walk *walk, thrift *in, error *err) {
    thrift_list list = thrift_enter_list(in);
    TRY(footer_check_limit(list.count, FOOTER_MOST_SPLITS, "row groups", err));
    int64_t *offsets = NEW_ARRAY(scope, int64_t, list.count);
    TRY_ALLOC(offsets, err);
    walk->file->split_offsets = offsets;
    while (thrift_next_element(in, &list)) {
        int64_t start = 0;
        TRY(add_row_group(walk, in, &start, err));
        if (start > 0)
            offsets[walk->file->split_count++] = start;
    }
    if (in->broken)
        return FOOTER_DAMAGED(err, "the row groups do not parse");
    for (size_t i = 0; i < walk->leaves.count; i++)
        parquet_stats_finish(&walk->leaves.items[i]);
    return OK;
}

/* Decides, for each column, how far its statistics can be trusted. */
static void read_column_orders(thrift *in, slice writer, parquet_leaves *leaves) {
    for (size_t i = 0; i < leaves->count; i++)
        leaves->items[i].faults = parquet_writer_faults(writer, &leaves->items[i]);
    thrift_list list = thrift_enter_list(in);
    while (list.count == leaves->count && thrift_next_element(in, &list)) {
        parquet_leaf *leaf = &leaves->items[list.taken - 1];
        int32_t order = thrift_choice(in);
        bool is_real = leaf->physical == PHYSICAL_FLOAT || leaf->physical == PHYSICAL_DOUBLE;
        leaf->ordered = (order == ORDER_OF_TYPE || (order == ORDER_IEEE_754 && is_real)) &&
                        !(leaf->faults & WRONG_ORDER);
    }
}

static slice find_key_value(thrift *in, const char *wanted) {
    for (thrift_list list = thrift_enter_list(in); thrift_next_element(in, &list);) {
        slice key = {0}, value = {0};
        THRIFT_EACH (id, in) {
            if (id == 1 || id == 2)
                *(id == 1 ? &key : &value) = thrift_bytes(in);
            else
                thrift_skip(in);
        }
        if (slice_equal(key, slice_of(wanted)))
            return value;
    }
    return (slice){0};
}

status parquet_footer_parse(arena *scope, arena *work, slice tail, footer *out, error *err) {
    thrift in = thrift_open((slice){tail.data, tail.size - TRAILER_BYTES});
    thrift elements = {0}, row_groups = {0}, key_values = {0}, orders = {0}, encryption = {0};
    thrift *const members[] = {
        [2] = &elements, [4] = &row_groups, [5] = &key_values, [7] = &orders, [8] = &encryption};
    int64_t rows = ABSENT;
    slice writer = {0};
    THRIFT_EACH (id, &in) {
        if (id == 3)
            rows = thrift_int(&in);
        else if (id == 6)
            writer = thrift_bytes(&in);
        else if (id > 0 && (size_t)id < COUNT_OF(members) && members[id])
            *members[id] = thrift_defer(&in);
        else
            thrift_skip(&in);
    }
    if (in.broken || !elements.at || !row_groups.at)
        return FOOTER_DAMAGED(err, "it does not parse");
    if (encryption.at)
        return FOOTER_ENCRYPTED(err);

    row_group_walk walk = {.file = out, .data_end = out->file_size - (int64_t)tail.size};
    TRY(parquet_schema_parse(scope, work, &elements, &out->root, &walk.leaves, err));
    read_column_orders(&orders, writer, &walk.leaves);
    TRY(add_row_groups(scope, &walk, &row_groups, err));
    if (rows != out->row_count)
        return FOOTER_DAMAGED(err, "the row groups do not add up to the row count");
    return arrow_schema_check(scope, find_key_value(&key_values, "ARROW:schema"), &out->arrow_type,
                              err);
}
