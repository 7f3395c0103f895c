/* One memory scope per request. Everything allocated in an arena, and every resource deferred to
 * it, ends with arena_free. An arena serves one thread at a time. */
#ifndef ICEFENCE_BASE_ARENA_H
#define ICEFENCE_BASE_ARENA_H

#include <stdbool.h>
#include <stddef.h>

/* `arena scope = {0};` is ready for use. */
typedef struct arena {
    struct arena_block *blocks;
    struct arena_cleanup *cleanups;
    char *next;
    size_t room;
    size_t size; /* bytes held */
} arena;

/* Runs the deferred cleanups, newest first, and frees the memory. The arena can be used again. */
void arena_free(arena *scope);

/* An arena that is freed on every way out of the enclosing block. */
#define SCRATCH(name) __attribute__((cleanup(arena_free))) arena name = {0}

/* Uninitialised and aligned for any type. These return NULL when memory runs out. */
void *arena_alloc(arena *scope, size_t size);
void *arena_zeroed(arena *scope, size_t count, size_t size);
#define NEW(scope, type) ((type *)arena_zeroed(scope, 1, sizeof(type)))
#define NEW_ARRAY(scope, type, count) ((type *)arena_zeroed(scope, count, sizeof(type)))

/* Enlarges `memory`, which is NULL or was allocated in `scope` with exactly `old_size` bytes. */
void *arena_grow(arena *scope, void *memory, size_t old_size, size_t new_size);

/* Calls `cleanup` when the arena ends. Out of memory, it calls it at once and returns false. */
bool arena_defer(arena *scope, void (*cleanup)(void *), void *argument);

/* Moves everything that `from` holds into `scope`, leaving `from` empty. */
void arena_adopt(arena *scope, arena *from);

/* A growing array: `VECTOR(int) numbers = {0}; int *slot = VECTOR_PUSH(scope, &numbers);`. The slot
 * is zeroed, or NULL when memory runs out. Pushing moves the items; always use the same arena. */
#define VECTOR(type)                                                                               \
    struct {                                                                                       \
        __typeof__(type) *items;                                                                   \
        size_t count;                                                                              \
        size_t capacity;                                                                           \
    }
#define VECTOR_PUSH(scope, vector)                                                                 \
    ((__typeof__((vector)->items))vector_push(scope, &(vector)->items, &(vector)->count,           \
                                              &(vector)->capacity, sizeof *(vector)->items))
void *vector_push(arena *scope, void *items, size_t *count, size_t *capacity, size_t item_size);

#endif
