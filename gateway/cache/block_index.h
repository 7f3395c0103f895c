/* What a block is called, and a table of blocks by that name and in the order of their use. The
 * memory and the disk each keep one, and lock it themselves. */
#ifndef ICEFENCE_GATEWAY_CACHE_BLOCK_INDEX_H
#define ICEFENCE_GATEWAY_CACHE_BLOCK_INDEX_H

#include "base/text.h"

#include <sys/queue.h>

enum {
    BLOCK_BYTES = 256 * 1024
};

typedef struct {
    uint64_t file[2]; /* from the SHA-256 of the table's uuid, the file's URI and its size */
    uint64_t number;
} block_key;

/* The first member of whatever is indexed. */
typedef struct index_entry {
    block_key key;
    TAILQ_ENTRY(index_entry) by_use;
    LIST_ENTRY(index_entry) in_bucket;
} index_entry;

typedef struct {
    TAILQ_HEAD(, index_entry) by_use; /* least recent first */
    LIST_HEAD(index_bucket, index_entry) * buckets;
    size_t bucket_count;
} block_index;

/* For a cache of about `capacity` bytes. Returns false if memory runs out. */
bool index_init(arena *owner, block_index *index, size_t capacity);

index_entry *index_find(const block_index *index, const block_key *key);
void index_add(block_index *index, index_entry *entry);
void index_remove(block_index *index, index_entry *entry);
void index_mark_used(block_index *index, index_entry *entry);
void index_mark_least_used(block_index *index, index_entry *entry);

#endif
