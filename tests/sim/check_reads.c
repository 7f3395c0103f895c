#include "checks.h"

/* The newest state that a finished lookup on each host has returned. */
static size_t newest_seen[HOST_COUNT];

void check_reads_reset(void) {
    memset(newest_seen, 0, sizeof newest_seen);
}

operation *operation_begin(operation_kind kind) {
    UNOBSERVED;
    int host = task_process()->host;
    operation *call = task_notes_of_self()->operation = NEW(&world.scope, operation);
    *call = (operation){.kind = kind,
                        .host = host,
                        .states_before = history_length(),
                        .host_had_seen = newest_seen[host]};
    return call;
}

void check_access(const char *path) {
    CHECK(!text_starts_with(path, FORBIDDEN_FOLDER), "R7", "%s was touched", path);
}

/* Whether a host that has seen `newer` has proof against `older`. */
static bool is_provably_older(const committed_state *older, const committed_state *newer) {
    if (older->number >= newer->number || !text_equal(older->metadata.uuid, newer->metadata.uuid))
        return false;
    const text_list *log = &newer->metadata.previous_files;
    for (size_t i = 0; i < log->count; i++)
        if (text_equal(log->items[i], older->location))
            return true;
    return older->metadata.last_sequence_number < newer->metadata.last_sequence_number;
}

/* Whether a power cut at this moment would leave the host a mark that is not behind `table`. */
static bool mark_is_durable(int host, const table_metadata *table) {
    UNOBSERVED;
    const disk_entry *file = disk_find(TEXT("/host%d/state/marks", host))->first_child;
    while (file && !text_ends_with(file->path, ".json"))
        file = file->sibling;
    if (!file || !file->synced_node)
        return false;
    json *stored = NULL;
    MUST(json_parse(&world.scope, file->synced_node->synced, &stored, &sim_error));
    return !text_equal(json_text(json_get(stored, "uuid")), table->uuid) ||
           json_get(stored, "sequence-number")->integer >= table->last_sequence_number;
}

static void check_pointer(const operation *call, const resolved_table *table) {
    const char *uri = table->reply->metadata_location;
    const committed_state *state = history_find(uri);
    CHECK(!call->load_failed, "R5", "a pointer was returned although the last load failed");
    CHECK(state, "R1", "%s was returned, but never committed", uri);
    CHECK(call->got_load, "R2", "a lookup was answered without a reply from the catalog");
    CHECK(call->got_stale_load || state->number >= call->states_before, "R2",
          "state %zu was returned, but %zu was committed before the call", state->number,
          call->states_before);

    const snapshot_ref *ref = metadata_ref(&state->metadata, table->ref_name);
    const snapshot *truth = ref ? metadata_snapshot(&state->metadata, ref->snapshot_id) : NULL;
    CHECK(text_equal(truth ? truth->manifest_list : NULL,
                     table->snapshot ? table->snapshot->manifest_list : NULL),
          "R3", "the snapshot returned is not the one in %s", uri);
    CHECK(table->metadata->current_snapshot_id == state->metadata.current_snapshot_id, "R3",
          "a reply that contradicts itself was accepted");

    CHECK(!is_provably_older(state, history_state(call->host_had_seen)), "R4",
          "state %zu was returned after this host had seen %zu", state->number,
          call->host_had_seen);
    CHECK(mark_is_durable(call->host, &state->metadata), "R4",
          "state %zu was returned before its mark was on stable storage", state->number);
    bool same_table =
        text_equal(state->metadata.uuid, history_state(newest_seen[call->host])->metadata.uuid);
    /* A host cannot order two tables of one name, so it follows whichever it saw last. */
    if (state->number > newest_seen[call->host] || !same_table)
        newest_seen[call->host] = state->number;
}

void check_read_result(const operation *call, status result, const resolved_table *table,
                       const error *err) {
    if (result == OK) {
        check_pointer(call, table);
        return;
    }
    CHECK(result != ERR_FENCED || world.catalog_went_back, "R4", "a false alarm: %s", err->message);
    CHECK(result == ERR_MEMORY ||
              (text_starts_with(err->message, TABLE_NAME) && !strchr(err->message, '\n')),
          "R5", "the error is not one line that names the table: %s", err->message);
}
