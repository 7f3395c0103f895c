/* One request to the store, for a run of adjacent blocks. It has a thread of its own and writes
 * into blocks that are already allocated, so it never waits for a client, and each block can be
 * sent as soon as it is full. */
#ifndef ICEFENCE_GATEWAY_CACHE_FETCH_H
#define ICEFENCE_GATEWAY_CACHE_FETCH_H

#include "gateway/cache/internal.h"

enum {
    FETCH_MOST_BLOCKS = 16
};

/* Starts as zeros, and is so again after fetch_finish. */
typedef struct {
    byte_cache *bytes;
    const cached_file *file;
    int64_t offset;
    block *blocks[FETCH_MOST_BLOCKS];
    size_t count;

    size_t filled_blocks;
    size_t filled_bytes; /* of the next block */
    pthread_t thread;
    bool has_thread;
    atomic_bool is_unwanted; /* by its starter; it goes on if another reader waits for it */
    bool is_abandoned;
} block_fetch;

/* Settles each of `blocks`, which the caller holds and has not filled. */
void fetch_start(block_fetch *fetch);

/* Waits for it to end, if it was started. */
void fetch_finish(block_fetch *fetch);

#endif
