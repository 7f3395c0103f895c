/* A hash table from bytes to pointers, in an arena. `map table = {0};` is empty. */
#ifndef ICEFENCE_BASE_MAP_H
#define ICEFENCE_BASE_MAP_H

#include "base/text.h"

typedef struct {
    slice key;
    void *value;
} map_entry;

typedef struct {
    VECTOR(map_entry) entries; /* in order of insertion */
    uint32_t *slots;
    size_t slot_count;
} map;

/* Entries move when the map grows. */
map_entry *map_find(const map *table, slice key);

/* The entry for `key`, which is borrowed; a new entry's value is NULL. NULL if memory runs out. */
map_entry *map_insert(arena *scope, map *table, slice key);

#endif
