/* The two ends of a transfer that is too large to hold in memory. */
#ifndef ICEFENCE_BASE_STREAM_H
#define ICEFENCE_BASE_STREAM_H

#include "base/text.h"

/* Takes bytes as they arrive. They are valid during the call only. Any status but OK ends the
 * transfer with that status. */
typedef struct {
    status (*write)(void *context, slice bytes, error *err);
    void *context;
} byte_sink;

/* Gives `size` bytes that do not change. It is read by offset, so a transfer can start again or
 * send parts side by side. `read` fills all of `into`, or fails. */
typedef struct {
    status (*read)(void *context, int64_t offset, char *into, size_t size, error *err);
    void *context;
    int64_t size;
} byte_source;

/* `bytes` must outlive the result. */
byte_source slice_as_source(slice *bytes);

/* Sends all of `source` to `sink`, a piece at a time. */
status stream_copy(const byte_source *source, byte_sink sink, error *err);

#endif
