/* The gateway's cache of data files' bytes, in memory and on disk (G4). Files are cut into blocks.
 * A read takes each block from memory, else from disk, else from the store, where it fetches ahead
 * of the client. Readers that miss the same block share one fetch. Any thread may call it. */
#ifndef ICEFENCE_GATEWAY_CACHE_BYTE_CACHE_H
#define ICEFENCE_GATEWAY_CACHE_BYTE_CACHE_H

#include "httpd/httpd.h"
#include "storage/storage.h"

typedef struct {
    size_t memory_bytes;
    const char *folder; /* NULL for no disk cache */
    size_t disk_bytes;
    int64_t disk_idle_ms;     /* a block that nobody reads for this long leaves the disk */
    int64_t fetch_timeout_ms; /* for one request to the store */
} byte_cache_settings;

/* A file that never changes. What it points to must last as long as the scope of the read. */
typedef struct {
    const storage *store;
    location where;
    int64_t size;       /* from its manifest; a shorter file is ERR_MALFORMED */
    const char *origin; /* keeps apart files that had one path at different times */
} cached_file;

typedef struct byte_cache byte_cache;

/* The cache ends with `owner`, which must outlive every read. */
status byte_cache_open(arena *owner, const byte_cache_settings *settings, byte_cache **out,
                       error *err);

/* Makes `size` bytes from `offset`, and then `suffix`, the body of `reply`. It waits for the first
 * of them, until the store's `due`, so that a missing or forbidden file can still be refused with a
 * status code. A later failure cuts the connection. A range that leaves the file is ERR_INVALID. */
status byte_cache_reply(byte_cache *bytes, arena *scope, const cached_file *file, int64_t offset,
                        int64_t size, slice suffix, httpd_reply *reply, error *err);

/* A copy of a small range, such as a footer, padded like a buf's contents. */
status byte_cache_read(byte_cache *bytes, arena *scope, const cached_file *file, int64_t offset,
                       size_t size, slice *contents, error *err);

/* Prometheus' text format. */
void byte_cache_write_metrics(buf *out, byte_cache *bytes);

#endif
