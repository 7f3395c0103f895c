/* Opens the cache and runs its one thread, which copies fetched blocks to disk behind the readers'
 * backs and removes those that have gone unread. The reads are in reader.c. */
#include "gateway/cache/internal.h"

#include "base/os.h"

#include <inttypes.h>

enum {
    IDLE_CHECK_MS = 1000,
    PAUSE_PER_WRITE = 9, /* so saving takes a tenth of a core while the store is being read */
    LONGEST_PAUSE_US = 20 * 1000
};

static void *save_blocks(void *context) {
    byte_cache *bytes = context;
    block *held = NULL;
    while (memory_next_unsaved(&bytes->memory, deadline_in(IDLE_CHECK_MS), &held)) {
        if (held) {
            int64_t began_us = os->monotonic_us();
            disk_write(&bytes->disk, &held->entry.key, (slice){held->data, held->size});
            memory_release(&bytes->memory, held);
            /* A cold scan comes first. What leaves the memory unsaved waits for the next one. */
            int64_t pause_us = PAUSE_PER_WRITE * (os->monotonic_us() - began_us);
            if (bytes->running_fetches > 0)
                os->sleep_us(pause_us < LONGEST_PAUSE_US ? pause_us : LONGEST_PAUSE_US);
        }
        disk_remove_idle(&bytes->disk);
    }
    return NULL;
}

static void stop_saving(void *context) {
    byte_cache *bytes = context;
    memory_stop_saving(&bytes->memory);
    pthread_join(bytes->saver, NULL);
}

status byte_cache_open(arena *owner, const byte_cache_settings *settings, byte_cache **out,
                       error *err) {
    byte_cache *bytes = *out = NEW(owner, byte_cache);
    TRY_ALLOC(bytes, err);
    bytes->fetch_timeout_ms = settings->fetch_timeout_ms;
    TRY(memory_open(owner, settings->memory_bytes, &bytes->memory, err));
    TRY(disk_open(owner, settings->folder, settings->disk_bytes, settings->disk_idle_ms,
                  &bytes->disk, err));
    if (pthread_create(&bytes->saver, NULL, save_blocks, bytes) != 0)
        return FAIL(err, ERR_MEMORY, "cannot start a thread");
    TRY_ALLOC(arena_defer(owner, stop_saving, bytes), err);
    return OK;
}

void byte_cache_write_metrics(buf *out, byte_cache *bytes) {
    const struct {
        const char *name, *help;
        int64_t value;
    } metrics[] = {
        {"memory_bytes", "Memory that blocks take.", (int64_t)memory_size(&bytes->memory)},
        {"disk_bytes", "Disk space that blocks take.", (int64_t)bytes->disk.size},
        {"requested_bytes_total", "Bytes asked of the cache.", bytes->requested_bytes},
        {"disk_read_bytes_total", "Bytes read from the disk.", bytes->disk_read_bytes},
        {"fetched_bytes_total", "Bytes fetched from stores.", bytes->fetched_bytes},
        {"fetches_total", "Ranges asked of stores.", bytes->fetches},
        {"failed_fetches_total", "Ranges that a store failed to give.", bytes->failed_fetches},
        {"damaged_blocks_total", "Blocks on disk that were unreadable or failed their checksum.",
         bytes->disk.damaged_blocks},
        {"failed_writes_total", "Blocks that the disk did not take.", bytes->disk.failed_writes}};
    for (size_t i = 0; i < COUNT_OF(metrics); i++) {
        const char *name = metrics[i].name;
        buf_format(out, "# HELP icefence_cache_%s %s\n", name, metrics[i].help);
        buf_format(out, "# TYPE icefence_cache_%s %s\n", name,
                   text_ends_with(name, "_total") ? "counter" : "gauge");
        buf_format(out, "icefence_cache_%s %" PRId64 "\n", name, metrics[i].value);
    }
}
