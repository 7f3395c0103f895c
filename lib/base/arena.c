/* An arena cuts small allocations from shared blocks, and gives a large one a block of its own.
 * Nothing is freed until the whole arena is. */
#include "base/arena.h"

#include "base/os.h"

#include <stdalign.h>
#include <stdint.h>
#include <string.h>

/* An allocation of at least OWN_BLOCK bytes has a block to itself, so that it can be resized.
 * Under a sanitizer every one does, so that overruns and allocation failures are all visible. */
#ifdef ICEFENCE_SANITIZED
enum {
    OWN_BLOCK = 1
};
#else
enum {
    OWN_BLOCK = 2048
};
#endif

enum {
    SMALLEST_SHARED_BLOCK = 4000,
    LARGEST_SHARED_BLOCK = 64000
};

struct arena_block {
    struct arena_block *older;
    struct arena_block *newer;
    alignas(max_align_t) char data[];
};

struct arena_cleanup {
    struct arena_cleanup *older;
    void (*run)(void *);
    void *argument;
};

void arena_free(arena *scope) {
    for (struct arena_cleanup *cleanup = scope->cleanups; cleanup; cleanup = cleanup->older)
        cleanup->run(cleanup->argument);
    struct arena_block *block = scope->blocks;
    *scope = (arena){0}; /* first, since the arena may live in one of its own blocks */
    while (block) {
        struct arena_block *older = block->older;
        os->release(block);
        block = older;
    }
}

static char *add_block(arena *scope, size_t size) {
    if (size > SIZE_MAX / 2)
        return NULL;
    struct arena_block *block = os->reallocate(NULL, sizeof *block + size);
    if (!block)
        return NULL;
    block->older = scope->blocks;
    block->newer = NULL;
    if (scope->blocks)
        scope->blocks->newer = block;
    scope->blocks = block;
    scope->size += size;
    return block->data;
}

void *arena_alloc(arena *scope, size_t size) {
    if (size == 0)
        size = 1;
    if (size >= OWN_BLOCK)
        return add_block(scope, size);
    size = (size + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
    if (size > scope->room) {
        size_t room = scope->size / 4 + SMALLEST_SHARED_BLOCK;
        room = room < LARGEST_SHARED_BLOCK ? room : LARGEST_SHARED_BLOCK;
        char *fresh = add_block(scope, room);
        if (!fresh)
            return NULL;
        scope->next = fresh;
        scope->room = room;
    }
    char *memory = scope->next;
    scope->next += size;
    scope->room -= size;
    return memory;
}

void *arena_zeroed(arena *scope, size_t count, size_t size) {
    size_t total = 0;
    void *memory = __builtin_mul_overflow(count, size, &total) ? NULL : arena_alloc(scope, total);
    return memory ? memset(memory, 0, total) : NULL;
}

void *arena_grow(arena *scope, void *memory, size_t old_size, size_t new_size) {
    if (!memory || old_size < OWN_BLOCK) {
        void *larger = arena_alloc(scope, new_size);
        return larger && memory ? memcpy(larger, memory, old_size) : larger;
    }
    if (new_size > SIZE_MAX / 2)
        return NULL;
    struct arena_block *block = (void *)((char *)memory - offsetof(struct arena_block, data));
    block = os->reallocate(block, sizeof *block + new_size);
    if (!block)
        return NULL;
    if (block->older)
        block->older->newer = block;
    *(block->newer ? &block->newer->older : &scope->blocks) = block;
    scope->size += new_size - old_size;
    return block->data;
}

bool arena_defer(arena *scope, void (*cleanup)(void *), void *argument) {
    struct arena_cleanup *entry = arena_alloc(scope, sizeof *entry);
    if (!entry) {
        cleanup(argument);
        return false;
    }
    *entry = (struct arena_cleanup){scope->cleanups, cleanup, argument};
    scope->cleanups = entry;
    return true;
}

void arena_adopt(arena *scope, arena *from) {
    if (!from->blocks)
        return;
    struct arena_block *oldest = from->blocks;
    while (oldest->older)
        oldest = oldest->older;
    oldest->older = scope->blocks;
    if (scope->blocks)
        scope->blocks->newer = oldest;
    scope->blocks = from->blocks;

    struct arena_cleanup **end = &from->cleanups;
    while (*end)
        end = &(*end)->older;
    *end = scope->cleanups;
    scope->cleanups = from->cleanups;

    scope->size += from->size;
    *from = (arena){0};
}

void *vector_push(arena *scope, void *items, size_t *count, size_t *capacity, size_t item_size) {
    char *memory = NULL;
    memcpy(&memory, items, sizeof memory);
    if (*count == *capacity) {
        size_t larger = *capacity ? *capacity * 2 : 8;
        memory = arena_grow(scope, memory, *capacity * item_size, larger * item_size);
        if (!memory)
            return NULL;
        memcpy(items, &memory, sizeof memory);
        *capacity = larger;
    }
    return memset(memory + (*count)++ * item_size, 0, item_size);
}
