/* Makes and edits the nodes of a JSON tree. The children of an array or object are a linked list
 * in the arena, so removing one only unlinks it. */
#include "json/json.h"

json *json_new(arena *scope, json_type type) {
    json *node = NEW(scope, json);
    if (node)
        node->type = type;
    return node;
}

json *json_new_bool(arena *scope, bool flag) {
    json *node = json_new(scope, JSON_BOOL);
    if (node)
        node->boolean = flag;
    return node;
}

json *json_new_int(arena *scope, int64_t number) {
    json *node = json_new(scope, JSON_INTEGER);
    if (node)
        node->integer = number;
    return node;
}

static json *new_with_text(arena *scope, json_type type, slice text) {
    json *node = text.data ? json_new(scope, type) : NULL;
    if (node)
        node->text = text;
    return node;
}

json *json_new_text(arena *scope, const char *text) {
    return new_with_text(scope, JSON_STRING, slice_of(text));
}

json *json_new_raw(arena *scope, slice text) {
    return new_with_text(scope, JSON_RAW, text);
}

static void append(json *parent, json *child) {
    child->next = NULL;
    *(parent->last ? &parent->last->next : &parent->first) = child;
    parent->last = child;
    parent->count++;
}

json *json_from_pairs(arena *scope, const pairs *list) {
    json *object = json_new(scope, JSON_OBJECT);
    for (size_t i = 0; object && i < list->count; i++)
        if (!json_set(object, list->items[i].key, json_new_text(scope, list->items[i].value)))
            return NULL;
    return object;
}

json *json_clone(arena *scope, const json *node) {
    json *copy = node ? NEW(scope, json) : NULL;
    if (!copy)
        return NULL;
    *copy = *node;
    copy->next = NULL;
    if (json_first(node)) {
        copy->first = copy->last = NULL;
        copy->count = 0;
    }
    JSON_EACH (child, node) {
        json *child_copy = json_clone(scope, child);
        if (!child_copy)
            return NULL;
        append(copy, child_copy);
    }
    return copy;
}

bool json_set(json *object, const char *key, json *value) {
    if (!object || !key || !value)
        return false;
    json *old = json_member(object, key);
    value->key = key;
    value->key_size = (uint32_t)strlen(key);
    if (!old) {
        append(object, value);
        return true;
    }
    json **link = &object->first;
    while (*link != old)
        link = &(*link)->next;
    value->next = old->next;
    *link = value;
    if (object->last == old)
        object->last = value;
    return true;
}

bool json_push(json *array, json *value) {
    if (!array || !value)
        return false;
    value->key = NULL;
    value->key_size = 0;
    append(array, value);
    return true;
}

void json_filter(json *parent, bool (*keep)(const json *child, void *context), void *context) {
    json *child = json_first(parent);
    if (!child)
        return;
    parent->first = parent->last = NULL;
    parent->count = 0;
    for (json *next = NULL; child; child = next) {
        next = child->next;
        if (keep(child, context))
            append(parent, child);
    }
}

static bool has_other_key(const json *child, void *key) {
    return !slice_equal((slice){child->key, child->key_size}, *(const slice *)key);
}

void json_remove(json *object, const char *key) {
    slice name = slice_of(key);
    json_filter(object, has_other_key, &name);
}
