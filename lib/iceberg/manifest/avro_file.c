/* Reads and writes Avro's container file: a header with the schema, and then blocks of compressed
 * records, each followed by a sync marker. Opening a file checks that framing and counts the
 * records. Reading expands one block at a time. */
#include "iceberg/manifest/avro.h"

#include "base/digest.h"

#include <libdeflate.h>

#define MAGIC "Obj\x01"

enum {
    SYNC_SIZE = 16,
    CHECKSUM_SIZE = 4,
    MOST_RECORDS_PER_STORED_BYTE = 1000,
    WRITTEN_BLOCK_BYTES = 256 * 1024
};

static status choose_codec(const char *name, codec_kind *codec, error *err) {
    static const char *const names[] = {[CODEC_NONE] = "null",
                                        [CODEC_DEFLATE] = "deflate",
                                        [CODEC_SNAPPY] = "snappy",
                                        [CODEC_ZSTD] = "zstandard"};
    for (*codec = CODEC_NONE; *codec < COUNT_OF(names); ++*codec)
        if (text_equal(name, names[*codec]))
            return OK;
    return FAIL(err, ERR_UNSUPPORTED, "the Avro codec %s is not supported", name);
}

static status read_header(arena *scope, avro_cursor *in, avro_file *out, error *err) {
    slice schema_text = {0};
    size_t keys = 0;
    for (int64_t left = 0; avro_next_item(in, &left);) {
        slice key = avro_take(in, avro_long(in));
        slice value = avro_take(in, avro_long(in));
        if (++keys > AVRO_MOST_HEADER_KEYS)
            return FAIL(err, ERR_LIMIT, "the Avro header has over %d keys", AVRO_MOST_HEADER_KEYS);
        if (slice_equal(key, slice_of("avro.schema")))
            schema_text = value;
        else if (value.size <= AVRO_MOST_SCHEMA_BYTES)
            TRY_ALLOC(
                pairs_add(scope, &out->header, slice_copy(scope, key), slice_copy(scope, value)),
                err);
    }
    if (in->fault || !schema_text.data)
        return FAIL(err, ERR_MALFORMED, "the Avro header is cut off or damaged");
    TRY_IN(avro_schema_parse(scope, schema_text, &out->record, err), err, "the Avro schema");
    if (out->record->kind != AVRO_RECORD)
        return FAIL(err, ERR_MALFORMED, "the Avro file does not hold records");
    return choose_codec(pairs_text(&out->header, "avro.codec", "null"), &out->codec, err);
}

typedef struct {
    int64_t count;
    slice data;
    slice sync;
} stored_block;

static stored_block next_block(avro_cursor *in) {
    stored_block block = {.count = avro_long(in)};
    block.data = avro_take(in, avro_long(in));
    block.sync = avro_take(in, SYNC_SIZE);
    return block;
}

status avro_file_open(arena *scope, slice contents, size_t most_records, avro_file *out,
                      error *err) {
    *out = (avro_file){0};
    avro_cursor in = avro_cursor_over(contents);
    if (!slice_equal(avro_take(&in, strlen(MAGIC)), slice_of(MAGIC)))
        return FAIL(err, ERR_MALFORMED, "it is not an Avro file");
    TRY(read_header(scope, &in, out, err));
    slice sync = avro_take(&in, SYNC_SIZE);
    out->blocks = (slice){(const char *)in.at, (size_t)(in.end - in.at)};
    while (in.at < in.end) {
        stored_block block = next_block(&in);
        if (block.count > (int64_t)(most_records - out->record_count) && !in.fault)
            return FAIL(err, ERR_LIMIT, "it holds over %zu records", most_records);
        if (block.count < 0 || !slice_equal(block.sync, sync) ||
            (size_t)block.count > block.data.size * MOST_RECORDS_PER_STORED_BYTE)
            avro_fail(&in, "bad framing");
        out->record_count += (size_t)block.count;
    }
    return in.fault ? FAIL(err, ERR_MALFORMED, "the Avro file is cut off or damaged") : OK;
}

/* Avro follows a snappy block with the big-endian CRC-32 of its plain bytes. */
static status expand_block(codec_kind codec, slice data, buf *plain, error *err) {
    if (codec != CODEC_SNAPPY)
        return codec_decompress(codec, data, plain, err);
    if (data.size < CHECKSUM_SIZE)
        return FAIL(err, ERR_MALFORMED, "a snappy block has no checksum");
    data.size -= CHECKSUM_SIZE;
    TRY(codec_decompress(codec, data, plain, err));
    uint32_t stated = 0;
    for (size_t i = 0; i < CHECKSUM_SIZE; i++)
        stated = stated << 8 | (uint8_t)data.data[data.size + i];
    if (stated != libdeflate_crc32(0, plain->data, plain->size))
        return FAIL(err, ERR_MALFORMED, "a snappy block fails its checksum");
    return OK;
}

status avro_file_read(const avro_file *file, size_t block_limit, size_t total_limit,
                      avro_visitor visit, void *context, error *err) {
    SCRATCH(work);
    buf plain = buf_make(&work, block_limit);
    size_t index = 0, total = 0;
    for (avro_cursor blocks = avro_cursor_over(file->blocks); blocks.at < blocks.end;) {
        stored_block block = next_block(&blocks);
        if (block.count == 0)
            continue;
        buf_truncate(&plain, 0);
        TRY(expand_block(file->codec, block.data, &plain, err));
        if ((total += plain.size) > total_limit)
            return FAIL(err, ERR_LIMIT, "it expands past the size limit of %zu bytes", total_limit);
        avro_cursor in = avro_cursor_over(buf_contents(&plain));
        for (; block.count > 0; block.count--, index++) {
            status result = visit(context, index, &in, err);
            if (in.fault)
                result = FAIL(err, ERR_MALFORMED, "%s", in.fault);
            TRY_IN(result, err, "record %zu", index + 1);
        }
        if (in.at != in.end)
            return FAIL(err, ERR_MALFORMED, "an Avro block holds more than its records");
    }
    return OK;
}

void avro_put_long(buf *out, int64_t number) {
    char bytes[10];
    size_t size = 0;
    uint64_t bits = (uint64_t)number << 1 ^ (number < 0 ? UINT64_MAX : 0);
    for (; bits >= 0x80; bits >>= 7)
        bytes[size++] = (char)(bits | 0x80);
    bytes[size++] = (char)bits;
    buf_append(out, bytes, size);
}

void avro_put_bytes(buf *out, slice bytes) {
    avro_put_long(out, (int64_t)bytes.size);
    buf_slice(out, bytes);
}

bool avro_put_present(buf *out, bool present) {
    buf_char(out, present ? 2 : 0);
    return present;
}

static void put_header(buf *out, slice schema_text, const pairs *header) {
    buf_text(out, MAGIC);
    avro_put_long(out, (int64_t)header->count + 2);
    avro_put_bytes(out, slice_of("avro.schema"));
    avro_put_bytes(out, schema_text);
    avro_put_bytes(out, slice_of("avro.codec"));
    avro_put_bytes(out, slice_of("deflate"));
    for (size_t i = 0; i < header->count; i++) {
        avro_put_bytes(out, slice_of(header->items[i].key));
        avro_put_bytes(out, slice_of(header->items[i].value));
    }
    avro_put_long(out, 0);
}

status avro_file_write(buf *out, slice schema_text, const pairs *header, size_t count,
                       avro_producer produce, void *context, error *err) {
    SCRATCH(work);
    put_header(out, schema_text, header);
    /* Not random, so that equal input gives equal bytes. */
    digest sync;
    TRY_ALLOC(sha256(buf_contents(out), &sync), err);
    buf_append(out, sync.bytes, SYNC_SIZE);

    buf plain = buf_make(&work, out->limit), packed = buf_make(&work, out->limit);
    for (size_t next = 0; next < count;) {
        size_t first = next;
        while (next < count && plain.size < WRITTEN_BLOCK_BYTES)
            TRY(produce(context, next++, &plain, err));
        TRY(buf_check(&plain, "a record", err));
        TRY(codec_deflate(buf_contents(&plain), &packed, err));
        avro_put_long(out, (int64_t)(next - first));
        avro_put_bytes(out, buf_contents(&packed));
        buf_append(out, sync.bytes, SYNC_SIZE);
        buf_truncate(&plain, 0);
        buf_truncate(&packed, 0);
    }
    return buf_check(out, "the Avro file", err);
}
