/* Enforces W9 (Published once). A snapshot of the branch is on main if it is an ancestor of main,
 * if an ancestor of main was cherry-picked or replayed from it, or if the branch's record says so.
 * It is missing from main only if main's history is retained back to before it was written.
 *
 * The record outlives expiry. It is the table property icefence.published.BRANCH:
 *     v1 HEAD COMMIT SEQUENCE
 * The branch up to the snapshot HEAD reached main in the snapshot COMMIT, of that sequence number.
 */
#include "manage/unpublished.h"

#include "base/map.h"
#include "commit/ancestry.h"

#include <inttypes.h>

typedef struct {
    map held;   /* by id: on main together with all their ancestors */
    map picked; /* on main by themselves */
    /* Snapshots with a lower sequence number may have been on main without leaving a trace. */
    int64_t known_from;
} main_history;

const char *publish_record_key(arena *scope, const char *branch) {
    return text_format(scope, "icefence.published.%s", branch);
}

const char *publish_record(arena *scope, int64_t head_id, int64_t commit_id,
                           int64_t commit_sequence_number) {
    return text_format(scope, "v1 %" PRId64 " %" PRId64 " %" PRId64, head_id, commit_id,
                       commit_sequence_number);
}

static bool add_id(arena *scope, map *set, int64_t id) {
    const char *key = slice_copy(scope, (slice){(const char *)&id, sizeof id});
    return key && map_insert(scope, set, (slice){key, sizeof id});
}

static bool has_id(const map *set, int64_t id) {
    return id != ABSENT && map_find(set, (slice){(const char *)&id, sizeof id});
}

static status read_main(arena *scope, const table_metadata *table, const snapshot *head,
                        main_history *out, error *err) {
    for (const snapshot *each = head; each; each = snapshot_parent(table, each)) {
        SCRATCH(work);
        pairs summary;
        snapshot_ids sources = {0};
        TRY(snapshot_summary(&work, each, &summary, err));
        TRY(summary_sources(&work, &summary, &sources, err));
        TRY_ALLOC(add_id(scope, &out->held, each->id) && add_id(scope, &out->held, each->parent_id),
                  err);
        for (size_t i = 0; i < sources.count; i++)
            TRY_ALLOC(add_id(scope, &out->picked, sources.items[i]), err);
        out->known_from = snapshot_starts_history(each, &summary) ? ABSENT : each->sequence_number;
    }
    return OK;
}

/* The record counts unless main has provably been rolled back past it. */
static status read_record(arena *scope, const table_metadata *table, const char *branch,
                          const snapshot *main_head, main_history *out, error *err) {
    const char *key = publish_record_key(scope, branch);
    text_list words = {0};
    TRY_ALLOC(key && text_split(scope, pairs_get(&table->properties, key), ' ', &words), err);
    if (words.count == 0)
        return OK;
    int64_t head_id = 0, commit_id = 0, sequence_number = 0;
    if (words.count != 4 || !text_equal(words.items[0], "v1") ||
        !slice_to_int64(slice_of(words.items[1]), &head_id) ||
        !slice_to_int64(slice_of(words.items[2]), &commit_id) ||
        !slice_to_int64(slice_of(words.items[3]), &sequence_number))
        return FAIL(err, ERR_UNSUPPORTED, "the table property %s has an unknown form", key);
    ancestry on_main = ANCESTRY_UNKNOWN;
    TRY(ancestry_of(table, main_head, commit_id, sequence_number, &on_main, err));
    TRY_ALLOC(on_main == ANCESTRY_LEFT || add_id(scope, &out->held, head_id), err);
    return OK;
}

static status refuse_expired(const char *branch, error *err) {
    return FAIL(err, ERR_FENCED,
                "history has expired since '%s' left main, so it cannot be told which of its rows "
                "main has; query main for them, write those that are missing on a new branch, "
                "and retain snapshots until that is published",
                branch);
}

status unpublished_find(arena *scope, const table_metadata *table, const char *branch,
                        const snapshot *head, snapshot_chain *out, error *err) {
    SCRATCH(work);
    const snapshot *main_head = metadata_snapshot(table, table->current_snapshot_id);
    main_history on_main = {0};
    *out = (snapshot_chain){0};
    TRY(read_main(&work, table, main_head, &on_main, err));
    TRY(read_record(&work, table, branch, main_head, &on_main, err));
    for (const snapshot *each = head; !has_id(&on_main.held, each->id);) {
        if (!has_id(&on_main.picked, each->id)) {
            if (each->sequence_number < on_main.known_from)
                return refuse_expired(branch, err);
            const snapshot **slot = VECTOR_PUSH(scope, out);
            TRY_ALLOC(slot, err);
            *slot = each;
        }
        const snapshot *parent = snapshot_parent(table, each);
        if (!parent) {
            pairs summary;
            TRY(snapshot_summary(&work, each, &summary, err));
            bool complete =
                has_id(&on_main.held, each->parent_id) || snapshot_starts_history(each, &summary);
            return complete ? OK : refuse_expired(branch, err);
        }
        each = parent;
    }
    return OK;
}
