/* The store's bytes are copied into one block after the other. After a failure, every block that
 * is not yet full gets the error. */
#include "gateway/cache/fetch.h"

static void settle_next(block_fetch *fetch, const error *failure) {
    block *next = fetch->blocks[fetch->filled_blocks++];
    fetch->filled_bytes = 0;
    memory_settle(&fetch->bytes->memory, next, fetch->bytes->disk.capacity > 0, failure);
    memory_release(&fetch->bytes->memory, next);
}

static status receive(void *context, slice bytes, error *err) {
    block_fetch *fetch = context;
    fetch->is_abandoned =
        fetch->is_unwanted && fetch->filled_blocks < fetch->count &&
        memory_abandon(&fetch->bytes->memory, fetch->blocks + fetch->filled_blocks,
                       fetch->count - fetch->filled_blocks);
    if (fetch->is_abandoned)
        return FAIL(err, ERR_INVALID, "nobody wants the rest");
    fetch->bytes->fetched_bytes += (int64_t)bytes.size;
    while (bytes.size > 0 && fetch->filled_blocks < fetch->count) {
        block *next = fetch->blocks[fetch->filled_blocks];
        size_t room = next->size - fetch->filled_bytes;
        size_t size = bytes.size < room ? bytes.size : room;
        memcpy(next->data + fetch->filled_bytes, bytes.data, size);
        bytes = (slice){bytes.data + size, bytes.size - size};
        fetch->filled_bytes += size;
        if (size == room)
            settle_next(fetch, NULL);
    }
    return OK;
}

static void *run(void *context) {
    block_fetch *fetch = context;
    storage store = *fetch->file->store;
    store.due = deadline_in(fetch->bytes->fetch_timeout_ms);
    int64_t size = 0;
    for (size_t i = 0; i < fetch->count; i++)
        size += (int64_t)fetch->blocks[i]->size;
    error err = {ERR_MALFORMED, "the store sent too few bytes"};
    fetch->bytes->fetches++;
    fetch->bytes->running_fetches++;
    if (storage_read_range(&store, &fetch->file->where, fetch->offset, size,
                           (byte_sink){receive, fetch}, &err) != OK &&
        !fetch->is_abandoned)
        fetch->bytes->failed_fetches++;
    fetch->bytes->running_fetches--;
    while (fetch->filled_blocks < fetch->count)
        settle_next(fetch, &err);
    return NULL;
}

void fetch_start(block_fetch *fetch) {
    for (size_t i = 0; i < fetch->count; i++)
        memory_hold_again(&fetch->bytes->memory, fetch->blocks[i]);
    fetch->has_thread = pthread_create(&fetch->thread, NULL, run, fetch) == 0;
    if (!fetch->has_thread)
        run(fetch);
}

void fetch_finish(block_fetch *fetch) {
    if (fetch->has_thread)
        pthread_join(fetch->thread, NULL);
    *fetch = (block_fetch){0};
}
