#include "checks.h"

#include <inttypes.h>

static int64_t head_of(const table_metadata *table, const char *name) {
    const snapshot_ref *ref = metadata_ref(table, name);
    return ref ? ref->snapshot_id : ABSENT;
}

static void check_requirements(const table_metadata *before, const json *commit) {
    JSON_EACH (requirement, json_get(commit, "requirements")) {
        const char *type = json_text(json_get(requirement, "type"));
        const char *ref = json_text(json_get(requirement, "ref"));
        const json *id = json_get(requirement, "snapshot-id");
        bool held = !text_equal(type, "assert-create");
        if (text_equal(type, "assert-table-uuid"))
            held = text_equal(json_text(json_get(requirement, "uuid")), before->uuid);
        if (text_equal(type, "assert-ref-snapshot-id"))
            held = head_of(before, ref) == (id ? id->integer : ABSENT);
        if (text_equal(type, "assert-current-schema-id"))
            held =
                json_get(requirement, "current-schema-id")->integer == before->current_schema->id;
        CHECK(held, "C1", "a commit landed although its %s did not hold", type);
    }
}

static void check_counters(const table_metadata *before, const table_metadata *after) {
    CHECK(after->last_sequence_number >= before->last_sequence_number &&
              after->next_row_id >= before->next_row_id,
          "C2", "a counter fell");
    for (const snapshot *each = after->snapshots; each < after->snapshots + after->snapshot_count;
         each++) {
        if (metadata_snapshot(before, each->id))
            continue;
        CHECK(each->sequence_number > before->last_sequence_number, "C2",
              "sequence number %" PRId64 " is used again", each->sequence_number);
        CHECK(after->format_version < 3 ||
                  (each->first_row_id >= before->next_row_id &&
                   after->next_row_id >= each->first_row_id + each->added_rows),
              "C2", "the row ids of snapshot %" PRId64 " overlap others", each->id);
    }
}

static void check_moves(const table_metadata *before, const table_metadata *after,
                        const json *commit) {
    for (const snapshot_ref *ref = after->refs; ref < after->refs + after->ref_count; ref++) {
        const snapshot *head = metadata_snapshot(after, ref->snapshot_id);
        int64_t old_head = head_of(before, ref->name);
        CHECK(head, "C5", "the snapshot that '%s' holds was removed", ref->name);
        if (old_head == ABSENT || old_head == head->id)
            continue;
        CHECK(find_requirement(commit, "assert-ref-snapshot-id", ref->name), "C5",
              "'%s' moved without an assertion", ref->name);
        CHECK(metadata_snapshot(before, head->id) || head->parent_id == old_head, "C5",
              "'%s' moved to a new snapshot that does not descend from its head", ref->name);
    }
    CHECK(metadata_ref(after, MAIN_BRANCH) || !metadata_ref(before, MAIN_BRANCH), "C5",
          "main disappeared");
}

void check_swap(const committed_state *before, const committed_state *after) {
    const text_list *log = &after->metadata.previous_files;
    check_requirements(&before->metadata, after->cause->commit);
    CHECK(log->count > 0 && text_equal(log->items[log->count - 1], before->location), "C3",
          "%s does not name its predecessor %s", after->location, before->location);
    check_counters(&before->metadata, &after->metadata);
    check_moves(&before->metadata, &after->metadata, after->cause->commit);
}

static bool was_ever_committed(int64_t snapshot_id) {
    for (size_t number = history_length(); number > 0; number--)
        if (metadata_snapshot(&history_state(number)->metadata, snapshot_id))
            return true;
    return false;
}

void check_answer(const message *answered, size_t states_before) {
    int code = answered->response.code;
    for (size_t number = states_before + 1; number <= history_length(); number++)
        CHECK(history_state(number)->cause != answered || code / 100 != 4, "C1",
              "a request that changed the table was answered with %d", code);
    const json *added = json_get(find_update(answered->commit, "add-snapshot"), "snapshot");
    if (added && code == 200)
        CHECK(was_ever_committed(json_get(added, "snapshot-id")->integer), "C4",
              "a snapshot was acknowledged, but is not in the store");
}
