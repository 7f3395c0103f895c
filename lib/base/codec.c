/* Calls each codec's library. The size of a block's contents is not known in advance, so
 * decompression guesses it, and tries again with more room, up to the buffer's cap. */
#include "base/codec.h"

#include <libdeflate.h>
#include <limits.h>
#include <lz4.h>
#include <snappy-c.h>
#include <zstd.h>
#include <zstd_errors.h>

enum {
    LZ4_MOST_RATIO = 256
};

/* Decompresses into `*size` bytes and sets `*size` to those made. ERR_LIMIT asks for more room. */
typedef status (*expander)(slice data, char *out, size_t *size);

static status expand_deflate(slice data, char *out, size_t *size) {
    struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
    if (!decompressor)
        return ERR_MEMORY;
    enum libdeflate_result result =
        libdeflate_deflate_decompress(decompressor, data.data, data.size, out, *size, size);
    libdeflate_free_decompressor(decompressor);
    if (result == LIBDEFLATE_INSUFFICIENT_SPACE)
        return ERR_LIMIT;
    return result == LIBDEFLATE_SUCCESS ? OK : ERR_MALFORMED;
}

static status expand_snappy(slice data, char *out, size_t *size) {
    snappy_status result = snappy_uncompress(data.data, data.size, out, size);
    if (result == SNAPPY_BUFFER_TOO_SMALL)
        return ERR_LIMIT;
    return result == SNAPPY_OK ? OK : ERR_MALFORMED;
}

static status expand_zstd(slice data, char *out, size_t *size) {
    *size = ZSTD_decompress(out, *size, data.data, data.size);
    switch (ZSTD_getErrorCode(*size)) {
    case ZSTD_error_no_error:
        return OK;
    case ZSTD_error_dstSize_tooSmall:
        return ERR_LIMIT;
    case ZSTD_error_memory_allocation:
        return ERR_MEMORY;
    default:
        return ERR_MALFORMED;
    }
}

/* LZ4 has one result for damage and for lack of room, but its ratio is bounded. */
static status expand_lz4(slice data, char *out, size_t *size) {
    if (data.size > INT_MAX || *size > INT_MAX)
        return ERR_MALFORMED;
    int made = LZ4_decompress_safe(data.data, out, (int)data.size, (int)*size);
    if (made < 0)
        return *size < data.size * LZ4_MOST_RATIO ? ERR_LIMIT : ERR_MALFORMED;
    *size = (size_t)made;
    return OK;
}

static const struct {
    const char *name;
    expander expand;
} codecs[] = {
    [CODEC_DEFLATE] = {"deflate", expand_deflate},
    [CODEC_SNAPPY] = {"snappy", expand_snappy},
    [CODEC_ZSTD] = {"zstd", expand_zstd},
    [CODEC_LZ4] = {"lz4", expand_lz4},
};

status codec_decompress(codec_kind codec, slice data, buf *out, error *err) {
    if (codec == CODEC_NONE) {
        buf_slice(out, data);
        return buf_check(out, "the block", err);
    }
    size_t most = out->limit - out->size, spare = out->capacity - out->size;
    size_t guess = data.size * 8 + 1024;
    for (size_t room = guess > spare ? guess : spare;; room *= 4) {
        room = room < most ? room : most;
        char *end = buf_reserve(out, room);
        if (!end)
            return buf_check(out, "the block", err);
        size_t made = room;
        status result = codecs[codec].expand(data, end, &made);
        buf_advance(out, result == OK ? made : 0);
        if (result == OK)
            return OK;
        TRY_ALLOC(result != ERR_MEMORY, err);
        if (result == ERR_MALFORMED)
            return FAIL(err, ERR_MALFORMED, "the %s stream is cut off or damaged",
                        codecs[codec].name);
        if (room == most)
            return FAIL(err, ERR_LIMIT,
                        "the %s stream is damaged or expands past the size limit of %zu bytes",
                        codecs[codec].name, out->limit);
    }
}

status codec_deflate(slice plain, buf *out, error *err) {
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(1);
    TRY_ALLOC(compressor, err);
    size_t room = libdeflate_deflate_compress_bound(compressor, plain.size);
    char *end = buf_reserve(out, room);
    if (end)
        buf_advance(out,
                    libdeflate_deflate_compress(compressor, plain.data, plain.size, end, room));
    libdeflate_free_compressor(compressor);
    return buf_check(out, "the compressed block", err);
}
