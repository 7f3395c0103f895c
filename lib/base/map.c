/* A hash table with open addressing. Entries are kept in the order of insertion, and the slots only
 * hold their numbers. */
#include "base/map.h"

#include <xxhash.h>

/* The slot that holds `key`'s entry number plus one, or the empty slot where it belongs. */
static uint32_t *probe(const map *table, slice key) {
    /* Seeding by address keeps crafted keys from colliding, and never shows in entry order. */
    size_t at = XXH3_64bits_withSeed(key.data, key.size, (uintptr_t)table->slots);
    for (;; at++) {
        uint32_t *slot = &table->slots[at & (table->slot_count - 1)];
        if (*slot == 0 || slice_equal(table->entries.items[*slot - 1].key, key))
            return slot;
    }
}

static bool grow(arena *scope, map *table) {
    size_t slot_count = table->slot_count ? table->slot_count * 4 : 16;
    uint32_t *slots = slot_count <= UINT32_MAX ? NEW_ARRAY(scope, uint32_t, slot_count) : NULL;
    if (!slots)
        return false;
    table->slots = slots;
    table->slot_count = slot_count;
    for (size_t i = 0; i < table->entries.count; i++)
        *probe(table, table->entries.items[i].key) = (uint32_t)i + 1;
    return true;
}

map_entry *map_find(const map *table, slice key) {
    uint32_t number = table->slots ? *probe(table, key) : 0;
    return number ? &table->entries.items[number - 1] : NULL;
}

map_entry *map_insert(arena *scope, map *table, slice key) {
    if (table->entries.count * 2 >= table->slot_count && !grow(scope, table))
        return NULL;
    uint32_t *slot = probe(table, key);
    if (*slot)
        return &table->entries.items[*slot - 1];
    map_entry *entry = VECTOR_PUSH(scope, &table->entries);
    if (entry) {
        entry->key = key;
        *slot = (uint32_t)table->entries.count;
    }
    return entry;
}
