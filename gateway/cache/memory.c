/* One mutex guards the index and every block's state, but not its data: only the filler touches
 * that until the block is ready, and nobody changes it afterwards. */
#include "gateway/cache/memory.h"

#include "base/os.h"
#include "base/wait.h"

static size_t cost_of(size_t size) {
    return sizeof(block) + size;
}

static void hold(block_memory *memory, block *item) {
    if (item->holders++ == 0)
        memory->held_size += cost_of(item->size);
}

static void take_from_unsaved(block_memory *memory, block *item) {
    if (item->is_unsaved)
        TAILQ_REMOVE(&memory->unsaved, item, in_unsaved);
    item->is_unsaved = false;
}

/* Leaves only its allocation. */
static void retire(block_memory *memory, block *item) {
    if (item->state != BLOCK_FAILED)
        index_remove(&memory->index, &item->entry);
    take_from_unsaved(memory, item);
    pthread_cond_destroy(&item->settled);
    memory->size -= cost_of(item->size);
}

/* Drops blocks until `room` more bytes fit. Returns one of them with that very cost, if there was
 * one: using it again spares the allocator, and the page faults of fresh memory. */
static block *make_room(block_memory *memory, size_t room) {
    block *reusable = NULL;
    index_entry *next = TAILQ_FIRST(&memory->index.by_use);
    while (next && memory->size + room > memory->capacity) {
        block *item = (block *)next;
        next = TAILQ_NEXT(next, by_use);
        if (item->holders > 0)
            continue;
        retire(memory, item);
        if (!reusable && cost_of(item->size) == room)
            reusable = item;
        else
            os->release(item);
    }
    return reusable;
}

static void close_memory(void *context) {
    block_memory *memory = context;
    memory->capacity = 0;
    make_room(memory, 0);
}

status memory_open(arena *owner, size_t capacity, block_memory *memory, error *err) {
    *memory = (block_memory){.mutex = PTHREAD_MUTEX_INITIALIZER,
                             .has_unsaved = PTHREAD_COND_INITIALIZER,
                             .capacity = capacity};
    TAILQ_INIT(&memory->unsaved);
    TRY_ALLOC(index_init(owner, &memory->index, capacity), err);
    TRY_ALLOC(arena_defer(owner, close_memory, memory), err);
    return OK;
}

static block *add_block(block_memory *memory, const block_key *key, size_t size) {
    block *item = make_room(memory, cost_of(size));
    if (!item && !(item = os->reallocate(NULL, cost_of(size))))
        return NULL;
    *item = (block){.entry.key = *key, .state = BLOCK_FILLING, .size = size};
    pthread_cond_init(&item->settled, NULL);
    index_add(&memory->index, &item->entry);
    memory->size += cost_of(size);
    return item;
}

block *memory_hold(block_memory *memory, const block_key *key, size_t size, bool *is_new) {
    pthread_mutex_lock(&memory->mutex);
    block *item = (block *)index_find(&memory->index, key);
    *is_new = !item;
    if (item)
        index_mark_used(&memory->index, &item->entry);
    else
        item = add_block(memory, key, size);
    if (item)
        hold(memory, item);
    pthread_mutex_unlock(&memory->mutex);
    return item;
}

block *memory_hold_ready(block_memory *memory, const block_key *key) {
    pthread_mutex_lock(&memory->mutex);
    block *item = (block *)index_find(&memory->index, key);
    if (item && item->state == BLOCK_READY) {
        index_mark_used(&memory->index, &item->entry);
        hold(memory, item);
    } else {
        item = NULL;
    }
    pthread_mutex_unlock(&memory->mutex);
    return item;
}

void memory_hold_again(block_memory *memory, block *held) {
    pthread_mutex_lock(&memory->mutex);
    hold(memory, held);
    pthread_mutex_unlock(&memory->mutex);
}

void memory_release(block_memory *memory, block *held) {
    pthread_mutex_lock(&memory->mutex);
    if (--held->holders == 0) {
        memory->held_size -= cost_of(held->size);
        if (held->state == BLOCK_FAILED || memory->size > memory->capacity) {
            retire(memory, held);
            os->release(held);
        }
    }
    pthread_mutex_unlock(&memory->mutex);
}

static void fail(block_memory *memory, block *item, const error *failure) {
    item->state = BLOCK_FAILED;
    item->failure = *failure;
    index_remove(&memory->index, &item->entry);
}

void memory_settle(block_memory *memory, block *held, bool should_save, const error *failure) {
    pthread_mutex_lock(&memory->mutex);
    if (held->state == BLOCK_FILLING && failure) {
        fail(memory, held, failure);
    } else if (held->state == BLOCK_FILLING) {
        held->state = BLOCK_READY;
        held->is_unsaved = should_save;
        if (should_save) {
            TAILQ_INSERT_TAIL(&memory->unsaved, held, in_unsaved);
            pthread_cond_signal(&memory->has_unsaved);
        } else if (!TAILQ_EMPTY(&memory->unsaved)) {
            /* It is on disk, so it must not push out those that have yet to get there. */
            index_mark_least_used(&memory->index, &held->entry);
        }
    }
    pthread_mutex_unlock(&memory->mutex);
    pthread_cond_broadcast(&held->settled);
}

bool memory_abandon(block_memory *memory, block *const *held, size_t count) {
    static const error abandoned = {ERR_UNAVAILABLE, "the fetch was abandoned"};
    pthread_mutex_lock(&memory->mutex);
    bool is_wanted = false;
    for (size_t i = 0; i < count; i++)
        is_wanted |= held[i]->holders > 1;
    for (size_t i = 0; !is_wanted && i < count; i++)
        fail(memory, held[i], &abandoned);
    pthread_mutex_unlock(&memory->mutex);
    return !is_wanted;
}

status memory_wait(block_memory *memory, block *held, deadline due, error *err) {
    pthread_mutex_lock(&memory->mutex);
    while (held->state == BLOCK_FILLING && wait_before(&held->settled, &memory->mutex, due)) {
    }
    block_state state = held->state;
    pthread_mutex_unlock(&memory->mutex);
    if (state == BLOCK_FILLING)
        return FAIL(err, ERR_TIMEOUT, "the store did not answer in time");
    if (state == BLOCK_READY)
        return OK;
    *err = held->failure;
    return err->code;
}

size_t memory_spare_blocks(block_memory *memory) {
    pthread_mutex_lock(&memory->mutex);
    size_t most = memory->capacity / 4 * 3;
    size_t spare = most > memory->held_size ? most - memory->held_size : 0;
    pthread_mutex_unlock(&memory->mutex);
    return spare / cost_of(BLOCK_BYTES);
}

size_t memory_size(block_memory *memory) {
    pthread_mutex_lock(&memory->mutex);
    size_t size = memory->size;
    pthread_mutex_unlock(&memory->mutex);
    return size;
}

bool memory_next_unsaved(block_memory *memory, deadline due, block **held) {
    pthread_mutex_lock(&memory->mutex);
    while (TAILQ_EMPTY(&memory->unsaved) && !memory->is_closing &&
           wait_before(&memory->has_unsaved, &memory->mutex, due)) {
    }
    block *item = *held = TAILQ_FIRST(&memory->unsaved);
    if (item) {
        take_from_unsaved(memory, item);
        hold(memory, item);
    }
    bool goes_on = item || !memory->is_closing;
    pthread_mutex_unlock(&memory->mutex);
    return goes_on;
}

void memory_stop_saving(block_memory *memory) {
    pthread_mutex_lock(&memory->mutex);
    memory->is_closing = true;
    pthread_cond_signal(&memory->has_unsaved);
    pthread_mutex_unlock(&memory->mutex);
}
