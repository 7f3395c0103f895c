/* Compresses and decompresses gzip in memory, with libdeflate. */
#include "base/gzip.h"

#include <libdeflate.h>

static bool starts_member(slice data) {
    return data.size >= 2 && memcmp(data.data, "\x1f\x8b", 2) == 0;
}

static void free_decompressor(void *decompressor) {
    libdeflate_free_decompressor(decompressor);
}

static void free_compressor(void *compressor) {
    libdeflate_free_compressor(compressor);
}

/* libdeflate needs room for a whole member, so the room doubles until it fits. */
static status inflate_member(struct libdeflate_decompressor *decompressor, slice *data, buf *out,
                             error *err) {
    size_t most = out->limit - out->size;
    for (size_t room = data->size * 8 + 4096;; room *= 2) {
        room = room < most ? room : most;
        char *end = buf_reserve(out, room);
        TRY_ALLOC(end, err);
        size_t used = 0, made = 0;
        enum libdeflate_result result = libdeflate_gzip_decompress_ex(
            decompressor, data->data, data->size, end, room, &used, &made);
        if (result == LIBDEFLATE_SUCCESS) {
            buf_advance(out, made);
            *data = (slice){data->data + used, data->size - used};
            return OK;
        }
        if (result != LIBDEFLATE_INSUFFICIENT_SPACE)
            return FAIL(err, ERR_MALFORMED, "the gzip stream is cut off or damaged");
        if (room == most)
            return FAIL(err, ERR_LIMIT, "the gzip stream expands past the size limit of %zu bytes",
                        out->limit);
    }
}

status gzip_unwrap(arena *scope, slice data, size_t limit, slice *plain, error *err) {
    *plain = data;
    if (!starts_member(data))
        return OK;
    SCRATCH(work);
    struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
    TRY_ALLOC(decompressor && arena_defer(&work, free_decompressor, decompressor), err);
    buf out = buf_make(scope, limit);
    while (data.size > 0)
        TRY(inflate_member(decompressor, &data, &out, err));
    *plain = buf_contents(&out);
    return OK;
}

status gzip_wrap(arena *scope, slice plain, slice *data, error *err) {
    SCRATCH(work);
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(1);
    TRY_ALLOC(compressor && arena_defer(&work, free_compressor, compressor), err);
    size_t room = libdeflate_gzip_compress_bound(compressor, plain.size);
    char *out = arena_alloc(scope, room);
    TRY_ALLOC(out, err);
    *data = (slice){out, libdeflate_gzip_compress(compressor, plain.data, plain.size, out, room)};
    return OK;
}
