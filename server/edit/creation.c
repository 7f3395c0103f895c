/* Turns a create request into updates, so that creation passes the same checks as a commit. */
#include "server/edit/actions.h"

/* Java derives these from the metadata and never stores them. */
static const char *const reserved_properties[] = {
    "format-version",           "uuid",
    "snapshot-count",           "current-snapshot-id",
    "current-snapshot-summary", "current-snapshot-timestamp-ms",
    "current-schema",           "default-partition-spec",
    "default-sort-order"};

static bool push(arena *scope, json *updates, const char *action, const char *key, json *value) {
    json *update = json_new(scope, JSON_OBJECT);
    return json_set(update, "action", json_new_text(scope, action)) &&
           json_set(update, key, value) && json_push(updates, update);
}

/* Numbers a copy of `type` as Java does: all of a parent's fields first, then their children. The
 * new id of each field of the original goes to `new_ids`, at its position in the index. */
static bool renumber(arena *scope, const indexed_schema *index, data_type *type, int32_t *new_ids,
                     int32_t *last) {
    schema_field *fields = NEW_ARRAY(scope, schema_field, type->field_count);
    if (!fields)
        return false;
    for (size_t i = 0; i < type->field_count; i++) {
        fields[i] = type->fields[i];
        const map_entry *entry =
            map_find(&index->by_id, (slice){(const char *)&fields[i].id, sizeof fields[i].id});
        fields[i].id = new_ids[entry - index->by_id.entries.items] = ++*last;
    }
    type->fields = fields;
    for (size_t i = 0; i < type->field_count; i++)
        if (type_is_nested(&fields[i].type) &&
            !renumber(scope, index, &fields[i].type, new_ids, last))
            return false;
    return true;
}

typedef struct {
    indexed_schema index;
    int32_t *new_ids;
} renumbering;

static status translate(const renumbering *ids, int64_t old_id, int32_t *new_id, error *err) {
    int32_t narrow = (int32_t)old_id;
    const map *by_id = &ids->index.by_id;
    const map_entry *entry = map_find(by_id, (slice){(const char *)&narrow, sizeof narrow});
    if (!entry || narrow != old_id)
        return FAIL(err, ERR_INVALID, "Cannot find source column %lld", (long long)old_id);
    *new_id = ids->new_ids[entry - by_id->entries.items];
    return OK;
}

static status translate_node(const renumbering *ids, json *id, error *err) {
    int32_t new_id = 0;
    if (!json_is(id, JSON_INTEGER))
        return OK; /* the update will be refused */
    TRY(translate(ids, id->integer, &new_id, err));
    id->integer = new_id;
    return OK;
}

static status fresh_schema(arena *scope, const json *node, renumbering *ids, json **fresh,
                           error *err) {
    TRY(schema_index(scope, node, &ids->index, err));
    schema copy = ids->index.parsed;
    int32_t last = 0;
    TRY_ALLOC(ids->new_ids = NEW_ARRAY(scope, int32_t, ids->index.by_id.entries.count), err);
    TRY_ALLOC(renumber(scope, &ids->index, &copy.columns, ids->new_ids, &last), err);
    for (size_t i = 0; i < copy.identifier_count; i++)
        TRY_IN(translate(ids, copy.identifier_ids[i], &copy.identifier_ids[i], err), err,
               "Invalid schema: an identifier field");
    TRY_ALLOC(*fresh = schema_to_json(scope, &copy), err);
    return OK;
}

/* The request's partition spec or sort order, on the new column ids. */
static status fresh_keys(arena *scope, const json *request, const char *member,
                         const renumbering *ids, json **fresh, error *err) {
    json *node = NULL, *fields = NULL;
    TRY(json_get_object(request, member, JSON_OPTIONAL, &node, err));
    TRY(json_get_array(node, "fields", node ? JSON_REQUIRED : JSON_OPTIONAL, &fields, err));
    fields = fields ? json_clone(scope, fields) : json_new(scope, JSON_ARRAY);
    *fresh = json_new(scope, JSON_OBJECT);
    TRY_ALLOC(json_set(*fresh, "fields", fields), err);
    JSON_EACH (field, fields) {
        if (field->type == JSON_OBJECT)
            json_remove(field, "field-id");
        TRY(translate_node(ids, json_get(field, "source-id"), err));
        JSON_EACH (id, json_get(field, "source-ids"))
            TRY(translate_node(ids, id, err));
    }
    return OK;
}

static status table_updates(arena *scope, const json *request, const json *columns,
                            json *properties, json *updates, error *err) {
    const char *text = json_text(json_get(properties, "format-version"));
    int64_t version = 2;
    if (text && !slice_to_int64(slice_trim(slice_of(text)), &version))
        return FAIL(err, ERR_INVALID, "the property format-version is not a number: '%s'", text);
    for (size_t i = 0; i < COUNT_OF(reserved_properties); i++)
        json_remove(properties, reserved_properties[i]);

    renumbering ids;
    json *fresh = NULL, *spec = NULL, *order = NULL;
    TRY(fresh_schema(scope, columns, &ids, &fresh, err));
    TRY(fresh_keys(scope, request, "partition-spec", &ids, &spec, err));
    TRY(fresh_keys(scope, request, "write-order", &ids, &order, err));
    TRY_ALLOC(
        push(scope, updates, "upgrade-format-version", "format-version",
             json_new_int(scope, version)) &&
            push(scope, updates, "add-schema", "schema", fresh) &&
            push(scope, updates, "set-current-schema", "schema-id", json_new_int(scope, -1)) &&
            push(scope, updates, "add-spec", "spec", spec) &&
            push(scope, updates, "set-default-spec", "spec-id", json_new_int(scope, -1)) &&
            push(scope, updates, "add-sort-order", "sort-order", order) &&
            push(scope, updates, "set-default-sort-order", "sort-order-id",
                 json_new_int(scope, -1)),
        err);
    return OK;
}

static status view_updates(arena *scope, const json *request, const json *columns, json *updates,
                           error *err) {
    json *version = NULL;
    TRY(json_get_object(request, "view-version", JSON_REQUIRED, &version, err));
    version = json_clone(scope, version);
    TRY_ALLOC(json_set(version, "schema-id", json_new_int(scope, -1)) &&
                  push(scope, updates, "add-schema", "schema", json_clone(scope, columns)) &&
                  push(scope, updates, "add-view-version", "view-version", version) &&
                  push(scope, updates, "set-current-view-version", "view-version-id",
                       json_new_int(scope, -1)),
              err);
    return OK;
}

status edit_creation_updates(arena *scope, const json *request, bool is_view, json **updates,
                             error *err) {
    json *columns = NULL, *properties = json_new(scope, JSON_OBJECT);
    const char *location = NULL;
    keyed merged;
    TRY(json_get_object(request, "schema", JSON_REQUIRED, &columns, err));
    TRY(json_get_text(request, "location", JSON_OPTIONAL, &location, err));
    TRY_ALLOC(properties && (*updates = json_new(scope, JSON_ARRAY)), err);
    TRY(keyed_members(scope, properties, &merged, err));
    TRY(edit_merge_properties(&merged, json_get(request, "properties"), err));
    keyed_store(&merged, properties);
    TRY(is_view ? view_updates(scope, request, columns, *updates, err)
                : table_updates(scope, request, columns, properties, *updates, err));
    TRY_ALLOC(
        push(scope, *updates, "set-properties", "updates", properties) &&
            (!location || !*location ||
             push(scope, *updates, "set-location", "location", json_new_text(scope, location))),
        err);
    return OK;
}
