/* The block compression found in Avro and ORC files. */
#ifndef ICEFENCE_BASE_CODEC_H
#define ICEFENCE_BASE_CODEC_H

#include "base/buf.h"

typedef enum {
    CODEC_NONE,
    CODEC_DEFLATE, /* raw, with no zlib or gzip wrapper */
    CODEC_SNAPPY,  /* one raw block, with no checksum */
    CODEC_ZSTD,    /* one or more frames */
    CODEC_LZ4,     /* one raw block */
} codec_kind;

/* Appends the plain bytes to `out`. ERR_LIMIT if they would pass its cap; ERR_MALFORMED if `data`
 * is damaged. */
status codec_decompress(codec_kind codec, slice data, buf *out, error *err);

/* Appends `plain` as raw deflate, favouring speed. */
status codec_deflate(slice plain, buf *out, error *err);

#endif
