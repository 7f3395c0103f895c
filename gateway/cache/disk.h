/* The blocks on disk: one file each, named after its key, in a folder that one process owns. The
 * index is kept in memory, and is made again from the folder's listing at each start.
 *
 * A file is the 8 bytes "IFBLOCK" and the format's version, 1; then an XXH3 checksum of the key and
 * the data, as 8 big-endian bytes; then the data. Nothing is synced or renamed: a file that is
 * torn, damaged or of another version fails the check, is deleted, and is fetched again (G4). So no
 * fault of the disk is an error here, only a miss. */
#ifndef ICEFENCE_GATEWAY_CACHE_DISK_H
#define ICEFENCE_GATEWAY_CACHE_DISK_H

#include "gateway/cache/block_index.h"

#include <pthread.h>
#include <stdatomic.h>

typedef struct {
    const char *folder;
    size_t capacity;
    int64_t idle_ms;
    pthread_mutex_t mutex;
    block_index index;
    _Atomic size_t size; /* changes under the mutex */
    _Atomic int64_t damaged_blocks;
    _Atomic int64_t failed_writes;
} block_disk;

/* With a NULL `folder` it stays empty. */
status disk_open(arena *owner, const char *folder, size_t capacity, int64_t idle_ms,
                 block_disk *disk, error *err);

bool disk_has(block_disk *disk, const block_key *key);

/* Returns true if `data` now holds the block's `size` bytes. */
bool disk_read(block_disk *disk, const block_key *key, char *data, size_t size);

/* Only one thread may call these two. */
void disk_write(block_disk *disk, const block_key *key, slice data);
void disk_remove_idle(block_disk *disk);

#endif
