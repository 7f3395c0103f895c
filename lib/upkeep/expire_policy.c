/* Applies Iceberg's retention rules: each ref keeps its snapshot, and each branch keeps as many
 * ancestors as its age and count settings say.
 *
 * Two more kinds of snapshot stay. One may be the only proof of whether an unsettled commit
 * landed (W4). The other holds a batch id that a retry may still send (W6). */
#include "upkeep/expire_policy.h"

#include "ingest/batch_id.h"

#define MAX_SNAPSHOT_AGE "history.expire.max-snapshot-age-ms"
#define MIN_SNAPSHOTS "history.expire.min-snapshots-to-keep"
#define MAX_REF_AGE "history.expire.max-ref-age-ms"

enum {
    DEFAULT_SNAPSHOT_AGE_MS = 5 * 24 * 3600 * 1000
};

typedef struct {
    const table_metadata *table;
    int64_t now_ms;
    int64_t snapshot_age_ms;
    int64_t snapshot_count;
    int64_t ref_age_ms;
    bool *keep;
    bool *on_branch;
} retention_rules;

static status read_property(const table_metadata *table, const char *name, int64_t *number,
                            error *err) {
    const char *text = pairs_get(&table->properties, name);
    if (text && (!slice_to_int64(slice_trim(slice_of(text)), number) || *number < 0))
        return FAIL(err, ERR_INVALID, "the table property %s is '%s', not a whole number from 0",
                    name, text);
    return OK;
}

static int64_t or_default(int64_t setting, int64_t fallback) {
    return setting < 0 ? fallback : setting;
}

static bool is_young(const retention_rules *rules, const snapshot *candidate, int64_t age_ms) {
    return age_ms == INT64_MAX || (age_ms > 0 && candidate->timestamp_ms >= rules->now_ms - age_ms);
}

static void keep_branch(retention_rules *rules, const snapshot_ref *branch) {
    const table_metadata *table = rules->table;
    int64_t age_ms = or_default(branch->max_snapshot_age_ms, rules->snapshot_age_ms);
    int64_t least = or_default(branch->min_snapshots_to_keep, rules->snapshot_count);
    bool keeping = true;
    const snapshot *each = metadata_snapshot(table, branch->snapshot_id);
    /* The count also ends a cycle of parents, which a v1 table has no sequence numbers against. */
    for (size_t depth = 0; each && depth < table->snapshot_count; depth++) {
        keeping = keeping && ((int64_t)depth < least || is_young(rules, each, age_ms));
        rules->keep[each - table->snapshots] |= keeping;
        rules->on_branch[each - table->snapshots] = true;
        each = metadata_snapshot(table, each->parent_id);
    }
}

static void apply_ref_rules(retention_rules *rules, expiry_plan *plan) {
    const table_metadata *table = rules->table;
    for (size_t i = 0; i < table->ref_count; i++) {
        const snapshot_ref *ref = &table->refs[i];
        const snapshot *head = metadata_snapshot(table, ref->snapshot_id);
        if (!head)
            continue;
        if (!text_equal(ref->name, MAIN_BRANCH) &&
            !is_young(rules, head, or_default(ref->max_ref_age_ms, rules->ref_age_ms))) {
            plan->drop_ref[i] = true;
            plan->refs_dropped++;
            continue;
        }
        rules->keep[head - table->snapshots] = true;
        if (!ref->is_tag)
            keep_branch(rules, ref);
    }
}

/* The attempt's own snapshot shows that it landed; another with its number, that it did not. */
static bool is_evidence(const table_metadata *table, const snapshot *candidate,
                        const journal_entries *unsettled) {
    for (size_t i = 0; i < unsettled->count; i++) {
        const commit_attempt *attempt = &unsettled->items[i].attempt;
        if (text_equal(attempt->table_uuid, table->uuid) &&
            (candidate->id == attempt->snapshot_id ||
             candidate->sequence_number == attempt->sequence_number))
            return true;
    }
    return false;
}

status expiry_plan_make(arena *scope, const table_metadata *table, const retention *chosen,
                        const journal_entries *unsettled, int64_t now_ms, expiry_plan *out,
                        error *err) {
    SCRATCH(work);
    size_t count = table->snapshot_count;
    retention_rules rules = {table,
                             now_ms,
                             DEFAULT_SNAPSHOT_AGE_MS,
                             1,
                             INT64_MAX,
                             NEW_ARRAY(&work, bool, count),
                             NEW_ARRAY(&work, bool, count)};
    *out = (expiry_plan){.table = table,
                         .drop_snapshot = NEW_ARRAY(scope, bool, count),
                         .drop_ref = NEW_ARRAY(scope, bool, table->ref_count)};
    TRY_ALLOC(rules.keep && rules.on_branch && out->drop_snapshot && out->drop_ref, err);
    TRY(read_property(table, MAX_SNAPSHOT_AGE, &rules.snapshot_age_ms, err));
    TRY(read_property(table, MIN_SNAPSHOTS, &rules.snapshot_count, err));
    TRY(read_property(table, MAX_REF_AGE, &rules.ref_age_ms, err));
    rules.snapshot_age_ms = or_default(chosen->max_snapshot_age_ms, rules.snapshot_age_ms);
    rules.snapshot_count = or_default(chosen->min_snapshots_to_keep, rules.snapshot_count);

    apply_ref_rules(&rules, out);
    for (size_t i = 0; i < count; i++) {
        const snapshot *each = &table->snapshots[i];
        if (rules.keep[i] || (!rules.on_branch[i] && is_young(&rules, each, rules.snapshot_age_ms)))
            continue;
        bool holds_batch_id = false;
        TRY(batch_window_keeps(table, each, now_ms, &holds_batch_id, err));
        if (holds_batch_id) {
            out->kept_for_batch_ids++;
        } else if (is_evidence(table, each, unsettled)) {
            out->kept_for_unsettled++;
        } else {
            out->drop_snapshot[i] = true;
            out->snapshots_dropped++;
        }
    }
    return OK;
}

static bool ref_holds(const expiry_plan *plan, const snapshot_ref *now) {
    const snapshot_ref *was = metadata_ref(plan->table, now->name);
    if (!was || was->is_tag != now->is_tag || was->max_ref_age_ms != now->max_ref_age_ms ||
        was->max_snapshot_age_ms != now->max_snapshot_age_ms ||
        was->min_snapshots_to_keep != now->min_snapshots_to_keep)
        return false;
    return was->snapshot_id == now->snapshot_id ||
           (!was->is_tag && !plan->drop_ref[was - plan->table->refs] &&
            !metadata_snapshot(plan->table, now->snapshot_id));
}

bool expiry_plan_holds(const expiry_plan *plan, const table_metadata *now) {
    static const char *const settings[] = {MAX_SNAPSHOT_AGE, MIN_SNAPSHOTS, MAX_REF_AGE,
                                           BATCH_WINDOW_PROPERTY};
    bool holds = now->ref_count == plan->table->ref_count;
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        holds = holds && text_equal(pairs_get(&plan->table->properties, settings[i]),
                                    pairs_get(&now->properties, settings[i]));
    for (size_t i = 0; i < now->ref_count; i++)
        holds = holds && ref_holds(plan, &now->refs[i]);
    return holds;
}
