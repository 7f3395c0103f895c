/* The blocks in memory. Whoever first asks for a block gets it empty and must fill it; everyone
 * else who asks meanwhile waits for that. Blocks that are being filled or sent count against the
 * cap like the rest, and room is made by dropping the least recently used that nobody holds. */
#ifndef ICEFENCE_GATEWAY_CACHE_MEMORY_H
#define ICEFENCE_GATEWAY_CACHE_MEMORY_H

#include "base/clock.h"
#include "gateway/cache/block_index.h"

#include <pthread.h>

typedef enum {
    BLOCK_FILLING,
    BLOCK_READY,
    BLOCK_FAILED, /* out of the index, so the next reader tries afresh */
} block_state;

/* Holders may use `entry.key`, `size` and `data`; the rest is under the mutex. */
typedef struct block {
    index_entry entry;
    TAILQ_ENTRY(block) in_unsaved;
    bool is_unsaved;
    block_state state;
    pthread_cond_t settled;
    size_t holders;
    error failure;
    size_t size;
    char data[];
} block;

typedef struct {
    pthread_mutex_t mutex;
    block_index index;
    TAILQ_HEAD(, block) unsaved; /* fetched, and not yet offered to the disk */
    pthread_cond_t has_unsaved;
    bool is_closing;
    size_t capacity;
    size_t size;
    size_t held_size;
} block_memory;

status memory_open(arena *owner, size_t capacity, block_memory *memory, error *err);

/* Holds a block until memory_release. With `is_new` set, the caller must fill it and then call
 * memory_settle. NULL if memory runs out. If every block is held, this goes past the cap. */
block *memory_hold(block_memory *memory, const block_key *key, size_t size, bool *is_new);

/* Holds a block only if it is there and filled; or NULL. */
block *memory_hold_ready(block_memory *memory, const block_key *key);

void memory_hold_again(block_memory *memory, block *held);
void memory_release(block_memory *memory, block *held);

/* Ends the filling and wakes those who wait. `failure` is NULL if it went well. */
void memory_settle(block_memory *memory, block *held, bool should_save, const error *failure);

/* Fails these unfilled blocks and returns true, unless someone besides the caller holds one. */
bool memory_abandon(block_memory *memory, block *const *held, size_t count);

/* Waits until the block is filled, or gives the error of whoever tried. */
status memory_wait(block_memory *memory, block *held, deadline due, error *err);

/* How many more blocks may be held before they are needed. A quarter of the cap is kept back, for
 * the one block that each reader cannot do without. */
size_t memory_spare_blocks(block_memory *memory);

size_t memory_size(block_memory *memory);

/* Holds the next block to write to disk, or gives NULL at the deadline. A block that is dropped
 * before its turn is never written, so a slow disk slows no read. Returns false once
 * memory_stop_saving was called and none is left. */
bool memory_next_unsaved(block_memory *memory, deadline due, block **held);
void memory_stop_saving(block_memory *memory);

#endif
