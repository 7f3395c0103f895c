/* A mapping is an array of entries for each level of the schema, searched in order. Extending it
 * adds the names that are missing, and never moves a name to another field id. */
#include "iceberg/name_mapping.h"

#include "iceberg/metadata.h"

static status check_level(const json *level, error *err) {
    JSON_EACH (entry, level) {
        json *names = NULL, *children = NULL;
        int32_t id = 0;
        if (entry->type != JSON_OBJECT)
            return FAIL(err, ERR_MALFORMED, "an entry is not an object");
        TRY(json_get_int32(entry, "field-id", JSON_OPTIONAL, &id, err));
        TRY(json_get_array(entry, "names", JSON_OPTIONAL, &names, err));
        TRY(json_get_array(entry, "fields", JSON_OPTIONAL, &children, err));
        JSON_EACH (name, names)
            if (!json_text(name))
                return FAIL(err, ERR_MALFORMED, "a name is not a string");
        TRY(check_level(children, err));
    }
    return OK;
}

status name_mapping_parse(arena *scope, const char *text, json **mapping, error *err) {
    TRY(json_parse(scope, slice_of(text ? text : "[]"), mapping, err));
    if (!json_is(*mapping, JSON_ARRAY))
        return FAIL(err, ERR_MALFORMED, "it is not an array");
    return check_level(*mapping, err);
}

json *name_mapping_find(const json *level, const char *name) {
    JSON_EACH (entry, level)
        JSON_EACH (alias, json_get(entry, "names"))
            if (text_equal(json_text(alias), name))
                return entry;
    return NULL;
}

int64_t name_mapping_id(const json *entry) {
    const json *id = json_get(entry, "field-id");
    return json_is(id, JSON_INTEGER) ? id->integer : ABSENT;
}

json *name_mapping_children(const json *entry) {
    return json_get(entry, "fields");
}

static json *find_id(const json *level, int32_t id) {
    JSON_EACH (entry, level)
        if (name_mapping_id(entry) == id)
            return entry;
    return NULL;
}

/* The member, made an empty array if it is missing. NULL when memory runs out. */
static json *array_member(arena *scope, json *entry, const char *key) {
    if (entry && !json_get(entry, key) && !json_set(entry, key, json_new(scope, JSON_ARRAY)))
        return NULL;
    return json_get(entry, key);
}

static json *add_name(arena *scope, json *level, const schema_field *field) {
    json *entry = find_id(level, field->id);
    if (!entry) {
        entry = json_new(scope, JSON_OBJECT);
        if (!json_set(entry, "field-id", json_new_int(scope, field->id)) ||
            !json_push(level, entry))
            return NULL;
    }
    json *names = array_member(scope, entry, "names");
    return json_push(names, json_new_text(scope, field->name)) ? entry : NULL;
}

status name_mapping_extend(arena *scope, json *mapping, const data_type *parent, bool *changed,
                           error *err) {
    for (size_t i = 0; i < parent->field_count; i++) {
        const schema_field *field = &parent->fields[i];
        json *entry = name_mapping_find(mapping, field->name);
        if (!entry) {
            TRY_ALLOC(entry = add_name(scope, mapping, field), err);
            *changed = true;
        }
        if (name_mapping_id(entry) != field->id || field->type.field_count == 0)
            continue;
        json *children = array_member(scope, entry, "fields");
        TRY_ALLOC(children, err);
        TRY(name_mapping_extend(scope, children, &field->type, changed, err));
    }
    return OK;
}
