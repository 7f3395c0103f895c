/* The request is a JSON tree, and each setter adds to the requirement or update that was begun
 * last. A failed allocation is remembered, and reported once, by request_finish. */
#include "commit/request.h"

commit_request request_make(arena *scope) {
    return (commit_request){.scope = scope,
                            .requirements = json_new(scope, JSON_ARRAY),
                            .updates = json_new(scope, JSON_ARRAY)};
}

static void begin(commit_request *request, json *list, const char *key, const char *name) {
    request->last = json_new(request->scope, JSON_OBJECT);
    request->failed |= !list || !json_push(list, request->last);
    request_set_text(request, key, name);
}

void request_require(commit_request *request, const char *type) {
    begin(request, request->requirements, "type", type);
}

void request_update(commit_request *request, const char *action) {
    begin(request, request->updates, "action", action);
}

void request_set(commit_request *request, const char *key, json *value) {
    request->failed |= !request->last || !json_set(request->last, key, value);
}

void request_set_text(commit_request *request, const char *key, const char *text) {
    request_set(request, key, json_new_text(request->scope, text));
}

void request_set_int(commit_request *request, const char *key, int64_t number) {
    request_set(request, key, json_new_int(request->scope, number));
}

void request_require_table(commit_request *request, const table_metadata *table) {
    request_require(request, "assert-table-uuid");
    request_set_text(request, "uuid", table->uuid);
}

void request_require_ref(commit_request *request, const char *name, int64_t snapshot_id) {
    request_require(request, "assert-ref-snapshot-id");
    request_set_text(request, "ref", name);
    request_set(request, "snapshot-id",
                snapshot_id == ABSENT ? json_new(request->scope, JSON_NULL)
                                      : json_new_int(request->scope, snapshot_id));
}

void request_set_ref(commit_request *request, const snapshot_ref *ref) {
    request_update(request, "set-snapshot-ref");
    request_set_text(request, "ref-name", ref->name);
    request_set_text(request, "type", ref->is_tag ? "tag" : "branch");
    request_set_int(request, "snapshot-id", ref->snapshot_id);
    if (ref->max_ref_age_ms != ABSENT)
        request_set_int(request, "max-ref-age-ms", ref->max_ref_age_ms);
    if (ref->max_snapshot_age_ms != ABSENT)
        request_set_int(request, "max-snapshot-age-ms", ref->max_snapshot_age_ms);
    if (ref->min_snapshots_to_keep != ABSENT)
        request_set_int(request, "min-snapshots-to-keep", ref->min_snapshots_to_keep);
}

void request_set_properties(commit_request *request, const pairs *properties) {
    if (properties->count == 0)
        return;
    request_update(request, "set-properties");
    request_set(request, "updates", json_from_pairs(request->scope, properties));
}

void request_remove_properties(commit_request *request, const text_list *keys) {
    if (keys->count == 0)
        return;
    request_update(request, "remove-properties");
    request_set(request, "removals", request_text_array(request->scope, keys->items, keys->count));
}

snapshot_ref branch_moved(const snapshot_ref *branch, const char *name, int64_t snapshot_id) {
    snapshot_ref moved = branch ? *branch : (snapshot_ref){name, 0, false, ABSENT, ABSENT, ABSENT};
    moved.snapshot_id = snapshot_id;
    return moved;
}

bool request_is_outdated(const commit_request *request, const table_metadata *table) {
    JSON_EACH (requirement, request->requirements) {
        const char *name = json_text(json_get(requirement, "ref"));
        const json *required = json_get(requirement, "snapshot-id");
        const snapshot_ref *ref = name ? metadata_ref(table, name) : NULL;
        if ((ref ? ref->snapshot_id : ABSENT) != (required ? required->integer : ABSENT))
            return true;
    }
    return false;
}

json *request_text_array(arena *scope, const char *const *items, size_t count) {
    json *array = json_new(scope, JSON_ARRAY);
    for (size_t i = 0; array && i < count; i++)
        if (!json_push(array, json_new_text(scope, items[i])))
            return NULL;
    return array;
}

status request_text(arena *scope, const json *node, const char **body, error *err) {
    TRY_ALLOC(node, err);
    buf text = buf_make(scope, 64 * MIB);
    json_write(&text, node);
    return buf_finish(&text, "the request", body, err);
}

status request_finish(const commit_request *request, const table_id *table, const char **body,
                      error *err) {
    arena *scope = request->scope;
    json *root = json_new(scope, JSON_OBJECT);
    json *identifier = json_new(scope, JSON_OBJECT);
    TRY_ALLOC(!request->failed && root && identifier &&
                  json_set(identifier, "namespace",
                           request_text_array(scope, table->levels.items, table->levels.count)) &&
                  json_set(identifier, "name", json_new_text(scope, table->name)) &&
                  json_set(root, "identifier", identifier) &&
                  json_set(root, "requirements", request->requirements) &&
                  json_set(root, "updates", request->updates),
              err);
    return request_text(scope, root, body, err);
}
