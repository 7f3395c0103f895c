/* Reads a range of a file through the cache. A reader holds a window of blocks that begins at its
 * position. As the window slides, the blocks that enter it and are cached nowhere are fetched, in
 * several runs at once. The window narrows as more readers share the memory.
 *
 * Blocks are counted back from the end of the file, so that the short one is the first, and a
 * footer usually lies within one. */
#include "base/digest.h"
#include "gateway/cache/fetch.h"

#include <inttypes.h>

enum {
    MOST_FETCHES = 4,
    MOST_WINDOW_BLOCKS = MOST_FETCHES * FETCH_MOST_BLOCKS
};

typedef struct {
    byte_cache *bytes;
    cached_file file;
    block_key key;
    int64_t shift; /* what the first block lacks */
    int64_t position;
    int64_t end;
    slice suffix;

    /* The blocks from `first` up to `next` are held, each at its number modulo the size. */
    block *window[MOST_WINDOW_BLOCKS];
    size_t first;
    size_t next;
    size_t past_last;

    block_fetch fetches[MOST_FETCHES + 1]; /* used in turn; one is being put together */
    size_t fetches_started;
} reader;

static size_t smaller(size_t a, size_t b) {
    return a < b ? a : b;
}

static int64_t offset_of(const reader *in, size_t number) {
    return number == 0 ? 0 : (int64_t)number * BLOCK_BYTES - in->shift;
}

static const block_key *next_key(reader *in) {
    in->key.number = in->next;
    return &in->key;
}

static block **slot_of(reader *in, size_t number) {
    return &in->window[number % MOST_WINDOW_BLOCKS];
}

static block_fetch *pending_fetch(reader *in) {
    return &in->fetches[in->fetches_started % COUNT_OF(in->fetches)];
}

static void start_pending_fetch(reader *in) {
    if (pending_fetch(in)->count == 0)
        return;
    fetch_start(pending_fetch(in));
    in->fetches_started++;
    fetch_finish(pending_fetch(in));
}

/* Adds the next block to the window. Returns false if memory runs out. */
static bool take_block(reader *in) {
    byte_cache *bytes = in->bytes;
    int64_t offset = offset_of(in, in->next);
    size_t size = (size_t)(offset_of(in, in->next + 1) - offset);
    bool is_new = false;
    block *held = memory_hold(&bytes->memory, next_key(in), size, &is_new);
    if (!held)
        return false;
    *slot_of(in, in->next++) = held;
    if (is_new && disk_read(&bytes->disk, &held->entry.key, held->data, size)) {
        memory_settle(&bytes->memory, held, false, NULL);
        bytes->disk_read_bytes += (int64_t)size;
        is_new = false;
    }
    block_fetch *fetch = pending_fetch(in);
    if (is_new && fetch->count == 0)
        *fetch = (block_fetch){.bytes = bytes, .file = &in->file, .offset = offset};
    if (is_new)
        fetch->blocks[fetch->count++] = held;
    else
        start_pending_fetch(in); /* a run has no gaps */
    return true;
}

/* A block on disk is left there until it is reached. */
static bool is_worth_taking(reader *in) {
    return in->next < in->past_last &&
           (in->next == in->first || !disk_has(&in->bytes->disk, next_key(in)));
}

static size_t window_width(const byte_cache *bytes) {
    size_t share = bytes->memory.capacity / 2 / BLOCK_BYTES / bytes->readers;
    return share ? smaller(share, MOST_WINDOW_BLOCKS) : 1;
}

static status fill_window(reader *in, error *err) {
    byte_cache *bytes = in->bytes;
    size_t width = window_width(bytes);
    size_t run = smaller((width + 1) / 2, FETCH_MOST_BLOCKS);
    /* Only whole runs are added, or a sliding window would make a request for each block. */
    while (in->next - in->first + run <= width && is_worth_taking(in)) {
        size_t spare = memory_spare_blocks(&bytes->memory);
        if (spare < run && in->next > in->first)
            break;
        size_t until = in->next + smaller(run, spare ? spare : 1);
        bool taken = take_block(in);
        while (taken && in->next < until && is_worth_taking(in))
            taken = take_block(in);
        start_pending_fetch(in);
        TRY_ALLOC(taken, err);
    }
    return OK;
}

/* The part of a held block that lies between the position and the end. */
static slice wanted_of(reader *in, size_t number) {
    const block *held = *slot_of(in, number);
    int64_t offset = offset_of(in, number);
    size_t from = in->position > offset ? (size_t)(in->position - offset) : 0;
    return (slice){held->data + from, smaller(held->size, (size_t)(in->end - offset)) - from};
}

static status wait_for_first(reader *in, deadline due, error *err) {
    TRY(fill_window(in, err));
    return memory_wait(&in->bytes->memory, *slot_of(in, in->first), due, err);
}

static status read_some(reader *in, deadline due, char *buffer, size_t room, size_t *size,
                        error *err) {
    *size = 0;
    while (*size < room && in->position < in->end) {
        TRY(wait_for_first(in, due, err));
        slice rest = wanted_of(in, in->first);
        size_t taken = smaller(rest.size, room - *size);
        memcpy(buffer + *size, rest.data, taken);
        *size += taken;
        in->position += (int64_t)taken;
        if (taken == rest.size)
            memory_release(&in->bytes->memory, *slot_of(in, in->first++));
    }
    size_t taken = smaller(in->suffix.size, room - *size);
    if (taken > 0) {
        memcpy(buffer + *size, in->suffix.data, taken);
        *size += taken;
        in->suffix = (slice){in->suffix.data + taken, in->suffix.size - taken};
    }
    return OK;
}

static status read_for_client(void *context, char *buffer, size_t room, size_t *size, error *err) {
    reader *in = context;
    return read_some(in, deadline_in(in->bytes->fetch_timeout_ms), buffer, room, size, err);
}

static void release_window(reader *in) {
    while (in->next > in->first)
        memory_release(&in->bytes->memory, *slot_of(in, --in->next));
}

static void close_reader(void *context) {
    reader *in = context;
    release_window(in);
    for (size_t i = 0; i < COUNT_OF(in->fetches); i++)
        in->fetches[i].is_unwanted = true;
    for (size_t i = 0; i < COUNT_OF(in->fetches); i++)
        fetch_finish(&in->fetches[i]);
    in->bytes->readers--;
}

static status open_reader(byte_cache *bytes, arena *scope, const cached_file *file, int64_t offset,
                          int64_t size, reader **out, error *err) {
    if (offset < 0 || size < 0 || offset > file->size || size > file->size - offset ||
        file->size > INT64_MAX - BLOCK_BYTES)
        return FAIL(err, ERR_INVALID, "%s has no %" PRId64 " bytes at offset %" PRId64,
                    file->where.uri, size, offset);
    const char *name = text_format(scope, "%" PRId64 " %zu %s %s", file->size, strlen(file->origin),
                                   file->origin, file->where.uri);
    reader *in = *out = NEW(scope, reader);
    digest hash;
    TRY_ALLOC(in && name && sha256(slice_of(name), &hash), err);
    memcpy(in->key.file, hash.bytes, sizeof in->key.file);
    in->bytes = bytes;
    in->file = *file;
    in->shift = (BLOCK_BYTES - file->size % BLOCK_BYTES) % BLOCK_BYTES;
    in->position = offset;
    in->end = offset + size;
    in->first = in->next = (size_t)((offset + in->shift) / BLOCK_BYTES);
    in->past_last = size ? (size_t)((in->end - 1 + in->shift) / BLOCK_BYTES) + 1 : in->first;
    bytes->requested_bytes += size;
    bytes->readers++;
    TRY_ALLOC(arena_defer(scope, close_reader, in), err);
    return OK;
}

/* Holds the whole range, if it is all in memory and may all be held. */
static bool hold_all(reader *in) {
    block_memory *memory = &in->bytes->memory;
    if (in->past_last - in->first > smaller(MOST_WINDOW_BLOCKS, memory_spare_blocks(memory) + 1))
        return false;
    block *held = NULL;
    while (in->next < in->past_last && (held = memory_hold_ready(memory, next_key(in))))
        *slot_of(in, in->next++) = held;
    return in->next == in->past_last;
}

/* A range that fits in the window is sent from the blocks themselves once it is whole. That spares
 * a copy, and a failure can still be told in words. */
static status fetch_all(reader *in, deadline due, bool *is_held, error *err) {
    TRY(fill_window(in, err));
    while (in->next < in->past_last && in->past_last - in->first <= window_width(in->bytes) &&
           memory_spare_blocks(&in->bytes->memory) > 0 &&
           disk_has(&in->bytes->disk, next_key(in))) {
        bool taken = take_block(in);
        start_pending_fetch(in);
        TRY_ALLOC(taken, err);
    }
    *is_held = in->next == in->past_last;
    for (size_t number = in->first; *is_held && number < in->next; number++)
        TRY(memory_wait(&in->bytes->memory, *slot_of(in, number), due, err));
    return OK;
}

status byte_cache_reply(byte_cache *bytes, arena *scope, const cached_file *file, int64_t offset,
                        int64_t size, slice suffix, httpd_reply *reply, error *err) {
    reader *in = NULL;
    TRY(open_reader(bytes, scope, file, offset, size, &in, err));
    bool is_held = hold_all(in);
    if (!is_held)
        TRY(fetch_all(in, file->store->due, &is_held, err));
    if (is_held) {
        httpd_reply whole = *reply;
        for (size_t number = in->first; number < in->next; number++)
            TRY_ALLOC(httpd_add_part(scope, &whole, wanted_of(in, number)), err);
        TRY_ALLOC(suffix.size == 0 || httpd_add_part(scope, &whole, suffix), err);
        *reply = whole;
    } else {
        in->suffix = suffix;
        TRY(wait_for_first(in, file->store->due, err));
        reply->read = read_for_client;
        reply->read_context = in;
    }
    reply->size = size + (int64_t)suffix.size;
    return OK;
}

status byte_cache_read(byte_cache *bytes, arena *scope, const cached_file *file, int64_t offset,
                       size_t size, slice *contents, error *err) {
    /* The reader ends with `scope` only after a failure, so as not to wait for a silent store. */
    SCRATCH(reading);
    reader *in = NULL;
    TRY(open_reader(bytes, &reading, file, offset, (int64_t)size, &in, err));
    buf out = buf_make(scope, size);
    char *data = buf_reserve(&out, size);
    TRY_ALLOC(data, err);
    status result = read_some(in, file->store->due, data, size, &size, err);
    if (result != OK) {
        arena_adopt(scope, &reading);
        return result;
    }
    buf_advance(&out, size);
    *contents = buf_contents(&out);
    return OK;
}
