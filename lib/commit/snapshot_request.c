/* Lists the requirements and updates of a commit that adds a snapshot.
 *
 * Enforces W1 (Fenced): every request asserts the table, the branch's head, and the schema and spec
 * that its files were checked against. */
#include "commit/snapshot_request.h"

static bool set_if_present(arena *scope, json *object, const char *key, int64_t number) {
    return number == ABSENT || json_set(object, key, json_new_int(scope, number));
}

static json *snapshot_json(arena *scope, const snapshot *made, const pairs *summary) {
    json *out = json_new(scope, JSON_OBJECT);
    bool built = json_set(out, "snapshot-id", json_new_int(scope, made->id)) &&
                 set_if_present(scope, out, "parent-snapshot-id", made->parent_id) &&
                 json_set(out, "sequence-number", json_new_int(scope, made->sequence_number)) &&
                 json_set(out, "timestamp-ms", json_new_int(scope, made->timestamp_ms)) &&
                 json_set(out, "manifest-list", json_new_text(scope, made->manifest_list)) &&
                 json_set(out, "summary", json_from_pairs(scope, summary)) &&
                 json_set(out, "schema-id", json_new_int(scope, made->schema_id)) &&
                 set_if_present(scope, out, "first-row-id", made->first_row_id) &&
                 set_if_present(scope, out, "added-rows", made->added_rows);
    return built ? out : NULL;
}

static void require_base(commit_request *request, const commit_base *base) {
    const snapshot *head = base->table->snapshot;
    request_require_table(request, base->metadata);
    request_require_ref(request, base->table->ref_name, head ? head->id : ABSENT);
    /* A new branch starts at main's head, whose files are safe only while main holds it. */
    if (base->parent && !head)
        request_require_ref(request, MAIN_BRANCH, base->parent->id);
    request_require(request, "assert-current-schema-id");
    request_set_int(request, "current-schema-id", base->metadata->current_schema->id);
    request_require(request, "assert-default-spec-id");
    request_set_int(request, "default-spec-id", base->metadata->default_spec->id);
}

commit_request snapshot_request(arena *scope, const commit_base *base,
                                const produced_snapshot *made, const pairs *properties) {
    commit_request request = request_make(scope);
    require_base(&request, base);
    request_update(&request, "add-snapshot");
    request_set(&request, "snapshot", snapshot_json(scope, &made->snapshot, &made->summary));
    snapshot_ref branch =
        branch_moved(base->table->named_ref, base->table->ref_name, made->snapshot.id);
    request_set_ref(&request, &branch);
    request_set_properties(&request, properties);
    return request;
}
