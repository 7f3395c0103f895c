/* Copies a source to a sink through one small buffer. */
#include "base/stream.h"

enum {
    PIECE_BYTES = 256 * 1024
};

static status read_slice(void *context, int64_t offset, char *into, size_t size, error *err) {
    (void)err;
    if (size)
        memcpy(into, ((const slice *)context)->data + offset, size);
    return OK;
}

byte_source slice_as_source(slice *bytes) {
    return (byte_source){read_slice, bytes, (int64_t)bytes->size};
}

status stream_copy(const byte_source *source, byte_sink sink, error *err) {
    SCRATCH(scope);
    int64_t room = source->size < PIECE_BYTES ? source->size : PIECE_BYTES;
    char *piece = arena_alloc(&scope, (size_t)room + 1);
    TRY_ALLOC(piece, err);
    for (int64_t at = 0; at < source->size; at += room) {
        size_t size = (size_t)(source->size - at < room ? source->size - at : room);
        TRY(source->read(source->context, at, piece, size, err));
        TRY(sink.write(sink.context, (slice){piece, size}, err));
    }
    return OK;
}
