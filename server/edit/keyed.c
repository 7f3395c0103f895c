/* A hash table from each child's key to a slot. The slots are also chained in order, so that the
 * JSON keeps its order when it is written back. */
#include "server/edit/keyed.h"

/* Its data is NULL if the child has none. */
static slice key_of(const keyed *index, const json *child) {
    if (!index->id_member)
        return (slice){child->key, child->key_size};
    const json *id = json_get(child, index->id_member);
    if (!json_is(id, index->id_type))
        return (slice){0};
    return id->type == JSON_INTEGER ? keyed_id(&id->integer) : id->text;
}

static keyed_slot *append(keyed *index, json *child) {
    slice key = key_of(index, child);
    keyed_slot *slot = NEW(index->scope, keyed_slot);
    map_entry *entry = key.data ? map_insert(index->scope, &index->by_key, key) : NULL;
    if (!slot || (key.data && !entry))
        return NULL;
    keyed_slot *earlier = entry ? entry->value : NULL;
    if (earlier && index->id_member) {
        slot->twin = earlier->twin;
        earlier->twin = slot;
    } else if (entry) {
        slot->twin = earlier;
        entry->value = slot;
    }
    slot->node = child;
    *(index->last ? &index->last->next : &index->first) = slot;
    index->last = slot;
    index->count++;
    return slot;
}

status keyed_elements(arena *scope, const json *array, const char *id_member, json_type id_type,
                      keyed *out, error *err) {
    *out = (keyed){.scope = scope, .id_member = id_member, .id_type = id_type};
    JSON_EACH (child, array)
        TRY_ALLOC(append(out, child), err);
    return OK;
}

status keyed_members(arena *scope, const json *object, keyed *out, error *err) {
    return keyed_elements(scope, json_is(object, JSON_OBJECT) ? object : NULL, NULL, JSON_NULL, out,
                          err);
}

keyed_slot *keyed_slot_of(const keyed *index, slice key) {
    const map_entry *entry = map_find(&index->by_key, key);
    return entry ? entry->value : NULL;
}

json *keyed_find(const keyed *index, slice key) {
    const keyed_slot *slot = keyed_slot_of(index, key);
    return slot ? slot->node : NULL;
}

keyed_slot *keyed_push(keyed *index, json *element) {
    if (!element)
        return NULL;
    element->key = NULL;
    element->key_size = 0;
    index->changed = true;
    return append(index, element);
}

bool keyed_set(keyed *index, const char *name, json *value) {
    if (!value)
        return false;
    value->key = name;
    value->key_size = (uint32_t)strlen(name);
    index->changed = true;
    keyed_slot *slot = keyed_slot_of(index, slice_of(name));
    if (slot)
        slot->node = value;
    return slot || append(index, value);
}

void keyed_remove(keyed *index, slice key) {
    map_entry *entry = map_find(&index->by_key, key);
    if (!entry)
        return;
    for (keyed_slot *slot = entry->value; slot; slot = slot->twin) {
        slot->node = NULL;
        index->count--;
        index->changed = true;
    }
    entry->value = NULL;
}

void keyed_store(keyed *index, json *parent) {
    if (!index->changed)
        return;
    json **link = &parent->first;
    parent->last = NULL;
    for (const keyed_slot *slot = index->first; slot; slot = slot->next) {
        if (slot->node) {
            *link = parent->last = slot->node;
            link = &slot->node->next;
        }
    }
    *link = NULL;
    parent->count = index->count;
    index->changed = false;
}
