#include "checks.h"

#include <inttypes.h>
#include <stdlib.h>

/* The call that made each snapshot. Recovery may send it again, or be the first to send it. */
typedef struct {
    int64_t snapshot_id;
    operation *author;
} proposal;

static VECTOR(proposal) proposals;
static batch_set ever_landed, landed_in_this_table, once_for_ever;
static int calls_not_failed[64]; /* by batch, which may land in the commit of another call */

void check_writes_reset(void) {
    memset(calls_not_failed, 0, sizeof calls_not_failed);
    memset(&proposals, 0, sizeof proposals);
    ever_landed = landed_in_this_table = once_for_ever = 0;
}

void expect_once_for_ever(int batch_number) {
    once_for_ever |= BATCH(batch_number);
}

void expect_landing(int batch_number) {
    calls_not_failed[batch_number]++;
}

static operation *author_of(int64_t snapshot_id) {
    for (size_t i = 0; i < proposals.count; i++)
        if (proposals.items[i].snapshot_id == snapshot_id)
            return proposals.items[i].author;
    return NULL;
}

static void note_author(int64_t snapshot_id, operation *call) {
    if (!author_of(snapshot_id))
        *VECTOR_PUSH(&world.scope, &proposals) = (proposal){snapshot_id, call};
}

static void check_fences(const json *commit) {
    if (find_requirement(commit, "assert-create", NULL))
        return;
    CHECK(find_requirement(commit, "assert-table-uuid", NULL), "W1", "a commit asserts no uuid");
    const char *ref = json_text(json_get(find_update(commit, "set-snapshot-ref"), "ref-name"));
    CHECK(!ref || (find_requirement(commit, "assert-ref-snapshot-id", ref) &&
                   find_requirement(commit, "assert-current-schema-id", NULL) &&
                   find_requirement(commit, "assert-default-spec-id", NULL)),
          "W1", "an append does not assert its branch, schema and spec");
}

void check_request(const message *sent) {
    UNOBSERVED;
    operation *call = sent->sender;
    if (!call)
        return;
    if (!sent->commit && text_ends_with(sent->path, TABLE_PATH))
        call->load_failed = true; /* until its reply comes */
    if (!sent->commit || call->kind == OPERATION_FOREIGN)
        return;
    check_fences(sent->commit);
    const json *added = json_get(find_update(sent->commit, "add-snapshot"), "snapshot");
    if (!added)
        return;
    CHECK(call->kind != OPERATION_COMMIT || !slice_equal(sent->request.body, call->conflicted),
          "W3", "a commit that drew a 409 was sent again unchanged");
    if (!slice_equal(sent->request.body, call->last_commit))
        call->conflicted = (slice){0};
    int64_t id = json_get(added, "snapshot-id")->integer;
    trace("  snapshot %" PRId64 ", sequence number %" PRId64, id,
          json_get(added, "sequence-number")->integer);
    note_author(id, call);
    call->is_resend = slice_equal(sent->request.body, call->last_commit);
    call->last_commit = sent->request.body;
}

void check_reply(const message *sent, const http_response *response) {
    operation *call = sent->sender;
    if (!call || !text_ends_with(sent->path, TABLE_PATH))
        return;
    if (sent->commit && response->code == 409 && !call->is_resend)
        call->conflicted = sent->request.body;
    if (!sent->commit && (response->code == 200 || response->code == 304)) {
        call->load_failed = false;
        call->got_load = true;
        call->got_stale_load |= sent->to_replica;
    }
}

static void check_new_snapshot(const table_metadata *before, const snapshot *added) {
    const snapshot_contents *now = contents_of(added);
    operation *author = author_of(added->id);
    if (!author)
        return;
    bool for_others = author->failed_batch && !(now->batches & author->failed_batch & ~ever_landed);
    CHECK(!author->reported_failure || (for_others && !author->changes_files), "W4",
          "snapshot %" PRId64 " landed after its call had failed", added->id);
    author->landed = true;
    const snapshot *parent = metadata_snapshot(before, added->parent_id);
    CHECK(parent || added->parent_id == ABSENT, "W1", "the parent of %" PRId64 " is gone",
          added->id);
    batch_set inherited = contents_of(parent)->batches, fresh = now->batches & ~inherited;
    batch_set meant = (inherited & ~author->removes) | author->adds;
    CHECK(!author->changes_files || (now->batches == meant && !now->repeats), "W7",
          "snapshot %" PRId64 " holds the batches %" PRIx64 "%s, not %" PRIx64, added->id,
          now->batches, now->repeats ? " with a repeat" : "", meant);
    CHECK((inherited & ~author->removes & ~now->batches) == 0, "W3",
          "snapshot %" PRId64 " lost rows", added->id);
    CHECK(!now->repeats && (fresh & landed_in_this_table & once_for_ever) == 0, "W6",
          "snapshot %" PRId64 " repeats a batch", added->id);
    for (int number = 0; number < (int)COUNT_OF(calls_not_failed); number++)
        CHECK(!(fresh & ~ever_landed & BATCH(number)) || calls_not_failed[number] > 0, "W4",
              "batch %d landed after all its calls had failed", number);
    author->batches_landed |= fresh;
    landed_in_this_table |= fresh;
    ever_landed |= fresh;
}

void check_landing(const committed_state *before, const committed_state *after) {
    const table_metadata *table = &after->metadata;
    if (!before->location)
        landed_in_this_table = 0;
    operation *sender = after->cause ? after->cause->sender : NULL;
    if (sender && find_update(after->cause->commit, "remove-snapshots") &&
        table->snapshot_count < before->metadata.snapshot_count) {
        CHECK(!sender->reported_failure, "W4", "an expiry landed after its call had failed");
        sender->landed = true;
    }
    for (const snapshot *each = table->snapshots; each < table->snapshots + table->snapshot_count;
         each++) {
        if (!metadata_snapshot(&before->metadata, each->id))
            check_new_snapshot(&before->metadata, each);
        const snapshot_contents *contents = contents_of(each);
        for (size_t i = 0; i < contents->files.count; i++) {
            disk_entry *file = contents->files.items[i];
            CHECK(file->live_in == after->number || file->node, "W2",
                  "%s is in a commit, but is missing", file->path);
            file->live_in = after->number;
        }
    }
}

void check_commit_result(operation *call, int batch_number, const batch *result) {
    if (result->outcome != BATCH_FAILED) {
        CHECK(ever_landed & BATCH(batch_number), "W4", "batch %d was reported %s, but never landed",
              batch_number, batch_outcome_name(result->outcome));
        return;
    }
    call->reported_failure = result->failure.code != ERR_UNKNOWN;
    call->failed_batch = BATCH(batch_number);
    calls_not_failed[batch_number] -= call->reported_failure;
    /* Its commit may have landed for the other writers' batches alone. */
    CHECK(!call->reported_failure || !(call->batches_landed & BATCH(batch_number)), "W4",
          "batch %d landed, but was reported as failed: %s", batch_number, result->failure.message);
}

static bool is_metadata_file(const disk_entry *file) {
    return text_ends_with(file->path, ".metadata.json");
}

static bool is_live(const disk_entry *file) {
    return file->live_in > 0 && file->live_in == history_length();
}

void check_creation(const disk_entry *file) {
    if (!text_starts_with(file->path, "/lake/"))
        return;
    trace("creates %s", file->path);
    operation *call = task_notes_of_self()->operation;
    CHECK(!call || !is_metadata_file(file), "W1", "a client wrote %s", file->path);
    const char *list = strstr(file->path, "/snap-");
    if (list && call && call->kind == OPERATION_COMMIT) {
        UNOBSERVED;
        note_author(strtoll(list + strlen("/snap-"), NULL, 10), call);
    }
}

void check_deletion(const disk_entry *file) {
    if (text_starts_with(file->path, "/lake/"))
        trace("deletes %s", file->path);
    CHECK(!is_live(file), is_metadata_file(file) ? "C4" : "W4", "the live file %s was deleted",
          file->path);
    CHECK(!file->is_users, "W5", "the user's file %s was deleted", file->path);
}

static void check_survivors(const disk_entry *folder) {
    for (const disk_entry *file = folder->first_child; file; file = file->sibling) {
        CHECK(!is_live(file) || file->node, "C4", "a power cut took the live file %s", file->path);
        check_survivors(file);
    }
}

void check_live_files(void) {
    check_survivors(disk_find("/lake"));
}

static void check_leftover(void *all_kinds, disk_entry *file) {
    if (is_metadata_file(file))
        CHECK(file->live_in > 0, "C1", "%s was never committed, and was left behind", file->path);
    else if (*(bool *)all_kinds)
        CHECK(file->live_in > 0 || file->is_provided, "W5", "%s was left behind", file->path);
}

void check_no_leftovers(bool all_kinds) {
    disk_visit_files(disk_find("/lake"), check_leftover, &all_kinds);
}
