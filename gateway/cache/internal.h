/* What the cache and its readers share. */
#ifndef ICEFENCE_GATEWAY_CACHE_INTERNAL_H
#define ICEFENCE_GATEWAY_CACHE_INTERNAL_H

#include "gateway/cache/byte_cache.h"
#include "gateway/cache/disk.h"
#include "gateway/cache/memory.h"

struct byte_cache {
    block_memory memory;
    block_disk disk;
    int64_t fetch_timeout_ms;
    pthread_t saver;
    _Atomic size_t readers;
    _Atomic size_t running_fetches;

    /* For the metrics. */
    _Atomic int64_t requested_bytes;
    _Atomic int64_t disk_read_bytes;
    _Atomic int64_t fetched_bytes;
    _Atomic int64_t fetches;
    _Atomic int64_t failed_fetches;
};

#endif
