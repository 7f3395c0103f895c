/* Looks up and compares the values in a JSON tree. The typed getters name the member that is
 * missing or of the wrong type. */
#include "json/json.h"

#include "base/map.h"

#include <inttypes.h>

enum {
    MEMBERS_WORTH_INDEXING = 32
};

static json *find(const json *object, slice key) {
    json *found = NULL;
    if (json_is(object, JSON_OBJECT))
        JSON_EACH (member, object)
            if (slice_equal((slice){member->key, member->key_size}, key))
                found = member;
    return found;
}

json *json_member(const json *object, const char *key) {
    return find(object, slice_of(key));
}

json *json_get(const json *object, const char *key) {
    json *member = json_member(object, key);
    return json_is(member, JSON_NULL) ? NULL : member;
}

const char *json_text(const json *node) {
    bool is_text = json_is(node, JSON_STRING) && strlen(node->text.data) == node->text.size;
    return is_text ? node->text.data : NULL;
}

static status get_typed(const json *object, const char *key, json_need need, json_type type,
                        json **found, error *err) {
    static const char *const names[] = {[JSON_BOOL] = "true or false",
                                        [JSON_INTEGER] = "a 64-bit integer",
                                        [JSON_STRING] = "a string",
                                        [JSON_ARRAY] = "an array",
                                        [JSON_OBJECT] = "an object"};
    json *member = json_get(object, key);
    if (!member)
        return need == JSON_OPTIONAL ? OK : FAIL(err, ERR_MALFORMED, "'%s' is missing", key);
    if (member->type != type)
        return FAIL(err, ERR_MALFORMED, "'%s' is not %s", key, names[type]);
    *found = member;
    return OK;
}

status json_get_text(const json *object, const char *key, json_need need, const char **text,
                     error *err) {
    json *member = NULL;
    TRY(get_typed(object, key, need, JSON_STRING, &member, err));
    if (member && !(*text = json_text(member)))
        return FAIL(err, ERR_MALFORMED, "'%s' contains a NUL character", key);
    return OK;
}

status json_get_int64(const json *object, const char *key, json_need need, int64_t *number,
                      error *err) {
    json *member = NULL;
    TRY(get_typed(object, key, need, JSON_INTEGER, &member, err));
    if (member)
        *number = member->integer;
    return OK;
}

status json_get_int32(const json *object, const char *key, json_need need, int32_t *number,
                      error *err) {
    json *member = NULL;
    TRY(get_typed(object, key, need, JSON_INTEGER, &member, err));
    if (member && (member->integer < INT32_MIN || member->integer > INT32_MAX))
        return FAIL(err, ERR_MALFORMED, "'%s' is out of range: %" PRId64, key, member->integer);
    if (member)
        *number = (int32_t)member->integer;
    return OK;
}

status json_get_bool(const json *object, const char *key, json_need need, bool *flag, error *err) {
    json *member = NULL;
    TRY(get_typed(object, key, need, JSON_BOOL, &member, err));
    if (member)
        *flag = member->boolean;
    return OK;
}

status json_get_array(const json *object, const char *key, json_need need, json **array,
                      error *err) {
    return get_typed(object, key, need, JSON_ARRAY, array, err);
}

status json_get_object(const json *object, const char *key, json_need need, json **member,
                       error *err) {
    return get_typed(object, key, need, JSON_OBJECT, member, err);
}

status json_to_pairs(arena *scope, const json *object, pairs *list, error *err) {
    if (!json_is(object, JSON_OBJECT))
        return OK;
    JSON_EACH (member, object) {
        const char *value = NULL;
        if (member->type == JSON_STRING)
            value = member->text.data;
        else if (member->type == JSON_BOOL)
            value = member->boolean ? "true" : "false";
        else if (member->type == JSON_INTEGER)
            value = text_format(scope, "%" PRId64, member->integer);
        else
            continue;
        TRY_ALLOC(pairs_add(scope, list, member->key, value), err);
    }
    return OK;
}

/* Leaves `index` empty if the object is small or memory runs out; a search then does its work. */
static void index_members(arena *scope, const json *object, map *index) {
    if (object->count < MEMBERS_WORTH_INDEXING)
        return;
    JSON_EACH (member, object) {
        map_entry *entry = map_insert(scope, index, (slice){member->key, member->key_size});
        if (!entry) {
            *index = (map){0};
            return;
        }
        entry->value = member;
    }
}

static bool children_equal(const json *a, const json *b) {
    if (a->count != b->count)
        return false;
    SCRATCH(work);
    map index = {0};
    for (const json *x = a->first, *y = b->first; x && y; x = x->next, y = y->next) {
        slice key = {x->key, x->key_size};
        const json *other = y;
        if (a->type == JSON_OBJECT && !slice_equal(key, (slice){y->key, y->key_size})) {
            if (!index.slots)
                index_members(&work, b, &index);
            const map_entry *entry = map_find(&index, key);
            other = entry ? entry->value : find(b, key);
        }
        if (!json_equal(x, other))
            return false;
    }
    return true;
}

bool json_equal(const json *a, const json *b) {
    if (!a || !b || a->type != b->type)
        return a == b;
    switch (a->type) {
    case JSON_NULL:
        return true;
    case JSON_BOOL:
        return a->boolean == b->boolean;
    case JSON_INTEGER:
        return a->integer == b->integer;
    case JSON_ARRAY:
    case JSON_OBJECT:
        return children_equal(a, b);
    default:
        return slice_equal(a->text, b->text);
    }
}
