/* A vector is stored as its length, a magic number, a 64-bit Roaring bitmap in the portable form,
 * and a CRC-32. The state of ClickHouse's groupBitmap is that same bitmap behind a tag and a
 * length, so the bytes are only checked here, and ClickHouse decodes them. */
#include "plan/deletion_vectors.h"

#include "base/parallel.h"

#include <libdeflate.h>

enum {
    LENGTH_BYTES = 4,
    MAGIC_BYTES = 4,
    CRC_BYTES = 4,
    FRAME_BYTES = LENGTH_BYTES + MAGIC_BYTES + CRC_BYTES
};

typedef struct {
    const storage *store;
    const table_file *vectors;
    slice *bitmaps;
} fetch_job;

static uint32_t big_endian(const char *bytes) {
    uint32_t number = 0;
    for (size_t i = 0; i < sizeof number; i++)
        number = number << 8 | (uint8_t)bytes[i];
    return number;
}

static status collect(void *into, slice bytes, error *err) {
    buf_slice(into, bytes);
    return buf_check(into, "a deletion vector", err);
}

static status fetch(void *context, size_t index, arena *scope, error *err) {
    const fetch_job *job = context;
    const table_file *vector = &job->vectors[index];
    buf blob = buf_make(scope, (size_t)vector->file->content_size);
    TRY(storage_read_range(job->store, &vector->where, vector->file->content_offset,
                           vector->file->content_size, (byte_sink){collect, &blob}, err));
    const char *checked = blob.data + LENGTH_BYTES;
    size_t size = blob.size - LENGTH_BYTES - CRC_BYTES;
    if (big_endian(blob.data) != size || memcmp(checked, "\xd1\xd3\x39\x64", MAGIC_BYTES) != 0 ||
        big_endian(checked + size) != libdeflate_crc32(0, checked, size))
        return FAIL(err, ERR_MALFORMED, "a deletion vector in %s is damaged", vector->where.uri);
    job->bitmaps[index] = (slice){checked + MAGIC_BYTES, size - MAGIC_BYTES};
    return OK;
}

static status check_sizes(const table_files *vectors, size_t room, error *err) {
    for (size_t i = 0; i < vectors->count; i++) {
        const data_file *file = vectors->items[i].file;
        if (file->content_offset < 0 || file->content_size <= FRAME_BYTES)
            return FAIL(err, ERR_MALFORMED, "a deletion vector in %s has no size", file->path);
        if ((uint64_t)file->content_size > room / 2)
            return FAIL(err, ERR_LIMIT, "its deletion vectors do not fit in one query");
        room -= 2 * (size_t)file->content_size;
    }
    return OK;
}

static void write_state(buf *out, slice bitmap) {
    buf_text(out, "'01");
    for (size_t rest = bitmap.size; rest > 0; rest >>= 7)
        buf_format(out, "%02zx", (rest & 0x7f) | (rest >> 7 ? 0x80 : 0));
    buf_hex(out, bitmap.data, bitmap.size);
    buf_char(out, '\'');
}

status deletion_vectors_select(buf *out, const storage *store, const table_files *vectors,
                               const int64_t *numbers, error *err) {
    SCRATCH(work);
    TRY(check_sizes(vectors, out->limit - out->size, err));
    fetch_job job = {store, vectors->items, NEW_ARRAY(&work, slice, vectors->count)};
    TRY_ALLOC(job.bitmaps, err);
    TRY(parallel_for(&work, vectors->count, PARALLEL_MOST_THREADS, fetch, &job, err));
    buf_text(out, "SELECT toInt64(_icefence_number), toInt64(arrayJoin(bitmapToArray(CAST(unhex("
                  "_icefence_bitmap), 'AggregateFunction(groupBitmap, UInt64)')))) "
                  "FROM numbers(1) ARRAY JOIN [");
    for (size_t i = 0; i < vectors->count; i++) {
        buf_text(out, i ? "," : "");
        buf_int(out, numbers[i]);
    }
    buf_text(out, "] AS _icefence_number, [");
    for (size_t i = 0; i < vectors->count; i++) {
        buf_text(out, i ? "," : "");
        write_state(out, job.bitmaps[i]);
    }
    buf_text(out, "] AS _icefence_bitmap");
    return OK;
}
