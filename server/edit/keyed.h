/* An index over the children of a JSON object or array, which finds, adds and removes one in
 * constant time. The JSON itself changes only in keyed_store. Keys are borrowed. */
#ifndef ICEFENCE_SERVER_EDIT_KEYED_H
#define ICEFENCE_SERVER_EDIT_KEYED_H

#include "base/map.h"
#include "json/json.h"

typedef struct keyed_slot {
    json *node; /* NULL once removed */
    void *note; /* the caller's */
    struct keyed_slot *next;
    struct keyed_slot *twin; /* another with the same key */
} keyed_slot;

typedef struct {
    arena *scope;
    const char *id_member; /* NULL for an object */
    json_type id_type;
    map by_key;
    keyed_slot *first, *last;
    size_t count;
    bool changed;
} keyed;

/* The key of an element with an integer id. */
static inline slice keyed_id(const int64_t *id) {
    return (slice){(const char *)id, sizeof *id};
}

/* Members go by their names, and of repeated ones the last is found. `object` may be NULL. */
status keyed_members(arena *scope, const json *object, keyed *out, error *err);

/* Elements go by their member `id_member`, a JSON_INTEGER or a JSON_STRING, and of repeated ones
 * the first is found. Those without it are kept, but never found. `array` may be NULL. */
status keyed_elements(arena *scope, const json *array, const char *id_member, json_type id_type,
                      keyed *out, error *err);

keyed_slot *keyed_slot_of(const keyed *index, slice key);
json *keyed_find(const keyed *index, slice key);

/* As json_push and json_set. They fail when given NULL, or when memory runs out. */
keyed_slot *keyed_push(keyed *index, json *element);
bool keyed_set(keyed *index, const char *name, json *value);

/* Removes every child with this key. */
void keyed_remove(keyed *index, slice key);

/* Gives `parent` the index's children, if they have changed. The index stays usable. */
void keyed_store(keyed *index, json *parent);

#endif
