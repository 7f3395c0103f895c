/* Copies a source to a sink through one small buffer. */
#include "base/stream.h"

enum {
    PIECE_BYTES = 256 * 1024
};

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
