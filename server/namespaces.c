/* The routes for namespaces. A namespace is one row of the store, whose value is its properties
 * as JSON. */
#include "server/edit/edit.h"
#include "server/handlers.h"

enum {
    MOST_PROPERTY_BYTES = 1024 * 1024
};

static status require_row(call *c, const namespace_name *space, const char **value, error *err) {
    TRY(call_get(c, space->key, value, err));
    return *value ? OK
                  : REFUSE(c, err, 404, "NoSuchNamespaceException", "Namespace does not exist: %s",
                           space->shown);
}

static status parse_row(call *c, const char *value, json **properties, error *err) {
    return our_fault(json_parse(c->scope, slice_of(value), properties, err), err);
}

status namespace_require(call *c, const namespace_name *space, json **properties, error *err) {
    const char *value = NULL;
    TRY(require_row(c, space, &value, err));
    return properties ? parse_row(c, value, properties, err) : OK;
}

/* Applies `updates` and gives the row's new value. */
static status merge(call *c, json *properties, const json *updates, const char **value,
                    error *err) {
    location unused;
    keyed merged;
    TRY_ALLOC(properties, err);
    TRY(keyed_members(c->scope, properties, &merged, err));
    TRY(edit_merge_properties(&merged, updates, err));
    keyed_store(&merged, properties);
    if (json_text(json_get(updates, "location")))
        TRY(call_locate(c, json_text(json_get(updates, "location")), &unused, err));
    buf out = buf_make(c->scope, MOST_PROPERTY_BYTES);
    json_write(&out, properties);
    return buf_finish(&out, "the text of the properties", value, err);
}

static status reply_namespace(call *c, const char *properties, error *err) {
    buf out = buf_make(c->scope, MOST_REPLY_BYTES);
    json_writer to = {.out = &out};
    json_begin_object(&to, NULL);
    namespace_write(&to, "namespace", &c->space, NULL);
    json_put_raw(&to, "properties", slice_of(properties));
    json_end_object(&to);
    return call_reply_json(c, &out, err);
}

static void write_child(json_writer *to, const namespace_name *parent, const char *name) {
    namespace_write(to, NULL, parent, name);
}

status handle_list_namespaces(call *c, error *err) {
    TRY(namespace_from_path(c->scope, pairs_text(&c->parameters, "parent", ""), &c->space, err));
    if (c->space.levels.count > 0)
        TRY(namespace_require(c, &c->space, NULL, err));
    return call_reply_listing(c, "namespaces", c->space.namespace_folder, "", write_child, err);
}

/* Missing parents are created, as most catalogs let a client skip them. */
static status ensure_parents(call *c, error *err) {
    for (size_t depth = 1; depth < c->space.levels.count; depth++) {
        namespace_name parent;
        const char *value = NULL;
        TRY(namespace_from_levels(c->scope, c->space.levels.items, depth, &parent, err));
        TRY(call_get(c, parent.key, &value, err));
        TRY(call_change(c, (row_change){value ? ROW_HOLD : ROW_INSERT, parent.key, .value = "{}"},
                        err));
    }
    return OK;
}

status handle_create_namespace(call *c, error *err) {
    const char *value = NULL, *existing = NULL;
    TRY(namespace_from_json(c->scope, c->body, &c->space, err));
    TRY(merge(c, json_new(c->scope, JSON_OBJECT), json_get(c->body, "properties"), &value, err));
    TRY(call_get(c, c->space.key, &existing, err));
    if (existing)
        return REFUSE(c, err, 409, "AlreadyExistsException", "Namespace already exists: %s",
                      c->space.shown);
    TRY(ensure_parents(c, err));
    TRY(call_change(c, (row_change){ROW_INSERT, c->space.key, .value = value}, err));
    TRY(reply_namespace(c, value, err));
    return call_commit(c, err);
}

status handle_load_namespace(call *c, error *err) {
    const char *value = NULL;
    TRY(require_row(c, &c->space, &value, err));
    return reply_namespace(c, value, err);
}

status handle_namespace_exists(call *c, error *err) {
    return namespace_require(c, &c->space, NULL, err);
}

static status require_empty(call *c, const char *folder, error *err) {
    catalog_store *store = c->server->settings.store;
    row_key start = {folder, ""};
    row_list rows = {0};
    TRY(our_fault(store->list(store, c->scope, start, "", 1, &rows, err), err));
    if (rows.count > 0)
        return REFUSE(c, err, 409, "NamespaceNotEmptyException",
                      "Namespace %s is not empty. It holds %s", c->space.shown,
                      rows.items[0].key.name);
    return call_change(c, (row_change){ROW_EMPTY_FOLDER, .key = start}, err);
}

status handle_drop_namespace(call *c, error *err) {
    const char *value = NULL;
    TRY(require_row(c, &c->space, &value, err));
    TRY(call_change(c, (row_change){ROW_DELETE, c->space.key, .expected = value}, err));
    TRY(require_empty(c, c->space.object_folder, err));
    TRY(require_empty(c, c->space.namespace_folder, err));
    return call_commit(c, err);
}

static status remove_keys(call *c, json *properties, const json *updates, json *reply, error *err) {
    json *removals = NULL;
    TRY(json_get_array(c->body, "removals", JSON_OPTIONAL, &removals, err));
    if (json_count(removals) > EDIT_MOST_PROPERTIES)
        return FAIL(err, ERR_LIMIT, "there are over %d removals", EDIT_MOST_PROPERTIES);
    keyed kept, updated;
    TRY(keyed_members(c->scope, properties, &kept, err));
    TRY(keyed_members(c->scope, updates, &updated, err));
    JSON_EACH (removal, removals) {
        const char *key = json_text(removal);
        if (!key)
            return FAIL(err, ERR_MALFORMED, "'removals' holds something other than names");
        if (keyed_find(&updated, removal->text))
            return REFUSE(c, err, 422, "UnprocessableEntityException",
                          "the property '%s' is both updated and removed", key);
        json *list = json_get(reply, keyed_find(&kept, removal->text) ? "removed" : "missing");
        TRY_ALLOC(json_push(list, json_new_text(c->scope, key)), err);
        keyed_remove(&kept, removal->text);
    }
    keyed_store(&kept, properties);
    return OK;
}

status handle_namespace_properties(call *c, error *err) {
    static const char empty_reply[] = "{\"updated\":[],\"removed\":[],\"missing\":[]}";
    const json *updates = json_get(c->body, "updates");
    row_change change = {ROW_REPLACE, .key = c->space.key};
    json *properties = NULL, *reply = NULL;
    TRY(edit_check_properties(updates, err));
    TRY(require_row(c, &c->space, &change.expected, err));
    TRY(parse_row(c, change.expected, &properties, err));
    TRY(json_parse(c->scope, slice_of(empty_reply), &reply, err));
    TRY(remove_keys(c, properties, updates, reply, err));
    TRY(merge(c, properties, updates, &change.value, err));
    JSON_EACH (update, updates)
        TRY_ALLOC(json_push(json_get(reply, "updated"), json_new_text(c->scope, update->key)), err);

    buf out = buf_make(c->scope, MOST_REPLY_BYTES);
    json_write(&out, reply);
    TRY(call_reply_json(c, &out, err));
    TRY(call_change(c, change, err));
    return call_commit(c, err);
}
