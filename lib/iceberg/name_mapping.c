/* A mapping is an array of entries for each level of the schema. Parsing indexes each level by name
 * and by id. Extending it adds the names that are missing, and never moves a name to another id. */
#include "iceberg/name_mapping.h"

#include "iceberg/metadata.h"

static slice key_of(const int64_t *id) {
    return (slice){(const char *)id, sizeof *id};
}

/* The entry that `key` leads to afterwards: an earlier one keeps it. NULL if memory runs out. */
static mapped_field *claim(arena *scope, map *index, slice key, mapped_field *entry) {
    map_entry *slot = map_insert(scope, index, key);
    if (slot && !slot->value)
        slot->value = entry;
    return slot ? slot->value : NULL;
}

static mapped_field *index_entry(arena *scope, name_mapping *level, json *source, int64_t id) {
    mapped_field *entry = NEW(scope, mapped_field);
    if (!entry)
        return NULL;
    *entry = (mapped_field){.source = source, .id = id};
    mapped_field *first = claim(scope, &level->by_id, key_of(&entry->id), entry);
    if (first && first != entry)
        first->id_repeats = true;
    return first ? entry : NULL;
}

static status index_level(arena *scope, json *source, name_mapping **out, error *err) {
    name_mapping *level = NEW(scope, name_mapping);
    TRY_ALLOC(level, err);
    level->source = source;
    JSON_EACH (node, source) {
        json *names = NULL, *children = NULL;
        int32_t id = ABSENT;
        if (node->type != JSON_OBJECT)
            return FAIL(err, ERR_MALFORMED, "an entry is not an object");
        TRY(json_get_int32(node, "field-id", JSON_OPTIONAL, &id, err));
        TRY(json_get_array(node, "names", JSON_OPTIONAL, &names, err));
        TRY(json_get_array(node, "fields", JSON_OPTIONAL, &children, err));
        mapped_field *entry = index_entry(scope, level, node, id);
        TRY_ALLOC(entry, err);
        JSON_EACH (name, names) {
            if (!json_text(name))
                return FAIL(err, ERR_MALFORMED, "a name is not a string");
            TRY_ALLOC(claim(scope, &level->by_name, name->text, entry), err);
        }
        if (children)
            TRY(index_level(scope, children, &entry->children, err));
    }
    *out = level;
    return OK;
}

status name_mapping_parse(arena *scope, const char *text, name_mapping **mapping, error *err) {
    json *root = NULL;
    TRY(json_parse(scope, slice_of(text ? text : "[]"), &root, err));
    if (!json_is(root, JSON_ARRAY))
        return FAIL(err, ERR_MALFORMED, "it is not an array");
    return index_level(scope, root, mapping, err);
}

mapped_field *name_mapping_find(const name_mapping *level, const char *name) {
    const map_entry *found = level ? map_find(&level->by_name, slice_of(name)) : NULL;
    return found ? found->value : NULL;
}

mapped_field *name_mapping_find_id(const name_mapping *level, int64_t id) {
    const map_entry *found = level ? map_find(&level->by_id, key_of(&id)) : NULL;
    return found ? found->value : NULL;
}

int64_t name_mapping_id(const mapped_field *entry) {
    return entry ? entry->id : ABSENT;
}

name_mapping *name_mapping_children(const mapped_field *entry) {
    return entry ? entry->children : NULL;
}

/* The member, made an empty array if it is missing. NULL when memory runs out. */
static json *array_member(arena *scope, json *entry, const char *key) {
    if (!json_get(entry, key) && !json_set(entry, key, json_new(scope, JSON_ARRAY)))
        return NULL;
    return json_get(entry, key);
}

bool name_mapping_add_name(arena *scope, name_mapping *level, mapped_field *entry,
                           const char *name) {
    json *added = entry ? json_new_text(scope, name) : NULL;
    return added && json_push(array_member(scope, entry->source, "names"), added) &&
           claim(scope, &level->by_name, added->text, entry);
}

/* The entry for `id`, added if it is missing. NULL when memory runs out. */
static mapped_field *entry_for(arena *scope, name_mapping *level, int32_t id) {
    mapped_field *known = name_mapping_find_id(level, id);
    if (known)
        return known;
    json *node = json_new(scope, JSON_OBJECT);
    return json_set(node, "field-id", json_new_int(scope, id)) && json_push(level->source, node)
               ? index_entry(scope, level, node, id)
               : NULL;
}

status name_mapping_extend(arena *scope, name_mapping *mapping, const data_type *parent,
                           bool *changed, error *err) {
    for (size_t i = 0; i < parent->field_count; i++) {
        const schema_field *field = &parent->fields[i];
        mapped_field *entry = name_mapping_find(mapping, field->name);
        if (!entry) {
            entry = entry_for(scope, mapping, field->id);
            TRY_ALLOC(entry && name_mapping_add_name(scope, mapping, entry, field->name), err);
            *changed = true;
        }
        if (entry->id != field->id || field->type.field_count == 0)
            continue;
        if (!entry->children) {
            json *children = array_member(scope, entry->source, "fields");
            TRY_ALLOC(children, err);
            TRY(index_level(scope, children, &entry->children, err));
        }
        TRY(name_mapping_extend(scope, entry->children, &field->type, changed, err));
    }
    return OK;
}
