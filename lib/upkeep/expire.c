/* The operation that expires snapshots. It plans which snapshots and refs go, and commits that
 * while asserting where every ref is. Files are deleted only once the commit is proven.
 *
 * A busy writer makes those assertions fail, so a plan outlives a conflict: while only kept
 * branches have moved, a retry needs just the refs. Removing a snapshot twice does no harm. */
#include "upkeep/expire.h"

#include "base/assert.h"
#include "base/os.h"
#include "base/trace.h"
#include "commit/ancestry.h"
#include "commit/metadata_commit.h"
#include "export/position.h"
#include "upkeep/expire_files.h"

enum {
    FIRST_WAIT_MS = 2,
    LONGEST_CONFLICT_WAIT_MS = 50,
    LONGEST_OUTAGE_WAIT_MS = 2000,
};

typedef struct {
    arena *scope;
    upkeep on;
    const expire_options *options;
    resolved_table base; /* what `plan` was made from */
    expiry_plan plan;
    bool one_per_update;         /* for catalogs that take only one id in a remove-snapshots */
    const table_metadata *after; /* once the plan is known to have been carried out */
} expiry;

static status make_plan(expiry *run, const resolved_table *table, error *err) {
    SCRATCH(work);
    journal_entries unsettled = {0};
    TRY(journal_list(&work, run->on.client->state_dir, &unsettled, err));
    expiry_plan plan;
    TRY(expiry_plan_make(run->scope, table->metadata, &run->options->retention, &unsettled,
                         os->wall_ms(), &plan, err));
    run->base = *table;
    run->plan = plan;
    TRACE("commit", "expire on %s: %zu snapshots and %zu refs have expired", table->ref.id.name,
          plan.snapshots_dropped, plan.refs_dropped);
    return OK;
}

static bool is_empty(const expiry_plan *plan) {
    return plan->snapshots_dropped == 0 && plan->refs_dropped == 0;
}

static bool needs_new_plan(void *context, const table_metadata *now) {
    const expiry *run = context;
    return now != run->plan.table && !expiry_plan_holds(&run->plan, now);
}

/* A position that has changed since the plan was made is in a snapshot that stays. */
static status keep_positions(const expiry_plan *plan, const table_metadata *now,
                             commit_request *request, error *err) {
    const table_metadata *base = plan->table;
    const snapshot *kept = metadata_snapshot(base, base->current_snapshot_id), *parent = NULL;
    while (kept && (parent = snapshot_parent(base, kept)) &&
           !plan->drop_snapshot[parent - base->snapshots])
        kept = parent;
    pairs moved = {0};
    if (parent)
        TRY(positions_move_to(request->scope, base, kept, &moved, err));
    for (size_t i = moved.count; i-- > 0;) {
        const char *key = moved.items[i].key;
        if (!text_equal(pairs_get(&base->properties, key), pairs_get(&now->properties, key)))
            pairs_remove(&moved, key);
    }
    if (moved.count > 0) {
        request_update(request, "set-properties");
        request_set(request, "updates", json_from_pairs(request->scope, &moved));
    }
    return OK;
}

static status build(void *context, const resolved_table *table, commit_request *request,
                    error *err) {
    expiry *run = context;
    const table_metadata *now = table->metadata;
    if (pairs_get(&now->properties, "gc.enabled") &&
        !pairs_bool(&now->properties, "gc.enabled", false))
        return FAIL(err, ERR_DENIED, "the table property gc.enabled was turned off meanwhile");
    if (needs_new_plan(run, now))
        TRY(make_plan(run, table, err));
    if (!metadata_ref(now, MAIN_BRANCH))
        request_require_ref(request, MAIN_BRANCH, ABSENT);
    for (size_t i = 0; i < now->ref_count; i++)
        request_require_ref(request, now->refs[i].name, now->refs[i].snapshot_id);

    const table_metadata *base = run->plan.table;
    for (size_t i = 0; i < base->ref_count; i++) {
        if (!run->plan.drop_ref[i])
            continue;
        request_update(request, "remove-snapshot-ref");
        request_set_text(request, "ref-name", base->refs[i].name);
    }
    json *ids = NULL;
    for (size_t i = 0; i < base->snapshot_count; i++) {
        if (!run->plan.drop_snapshot[i])
            continue;
        if (!ids || run->one_per_update) {
            request_update(request, "remove-snapshots");
            request_set(request, "snapshot-ids", ids = json_new(request->scope, JSON_ARRAY));
        }
        TRY_ALLOC(json_push(ids, json_new_int(request->scope, base->snapshots[i].id)), err);
    }
    return keep_positions(&run->plan, now, request, err);
}

static bool is_applied(void *context, const table_metadata *now) {
    const expiry_plan *plan = &((const expiry *)context)->plan;
    const table_metadata *base = plan->table;
    bool done = true;
    for (size_t i = 0; i < base->snapshot_count; i++)
        done = done && !(plan->drop_snapshot[i] && metadata_snapshot(now, base->snapshots[i].id));
    for (size_t i = 0; i < base->ref_count; i++)
        done = done && !(plan->drop_ref[i] && metadata_ref(now, base->refs[i].name));
    return done;
}

static bool remove_one_per_update(void *context) {
    expiry *run = context;
    if (run->one_per_update || run->plan.snapshots_dropped <= 1)
        return false;
    return run->one_per_update = true;
}

static const metadata_operation expire_operation = {.name = "expire",
                                                    .build = build,
                                                    .is_applied = is_applied,
                                                    .needs_history = needs_new_plan,
                                                    .rephrase = remove_one_per_update};

static status commit_expiry(expiry *run, deadline due, expire_report *report, error *err) {
    const resolved_table *table = &run->on.table;
    metadata_commit commit = {
        .operation = &expire_operation,
        .context = run,
        .table = table,
        .run = {.client = run->on.client,
                .catalog = table->catalog,
                .table = table->ref,
                .due = due,
                .machine.policy = {.min_wait_ms = FIRST_WAIT_MS,
                                   .max_wait_ms = LONGEST_OUTAGE_WAIT_MS,
                                   .max_conflict_wait_ms = LONGEST_CONFLICT_WAIT_MS,
                                   .most_rebuilds = INT64_MAX}}};
    status result = metadata_commit_run(run->scope, &commit, err);
    report->attempts = commit.run.sends;
    run->after = commit.after;
    if (result == OK)
        return OK;
    if (!commit.run.error_names_table)
        error_prefix(err, "%s", table->name);
    if (deadline_left_ms(due) == 0)
        error_advise(err, "see expire.timeout-ms");
    if (commit.run.machine.state != COMMIT_UNKNOWN)
        return result;
    error_advise(err, "the snapshots may have been removed, and no file was; run expire again");
    return err->code = ERR_UNKNOWN;
}

status expire_table(client *from, const table_ref *table, const expire_options *options,
                    expire_report *report, error *err) {
    SCRATCH(scope);
    *report = (expire_report){0};
    expiry run = {.scope = &scope, .options = options};
    TRY(upkeep_open(&scope, from, table, "expire", &run.on, err));
    deadline due = deadline_in(pairs_int(catalog_settings(run.on.table.catalog),
                                         "expire.timeout-ms", EXPIRE_DEFAULT_TIMEOUT_MS));
    TRY_IN(make_plan(&run, &run.on.table, err), err, "%s", run.on.table.name);
    if (!options->dry_run && !is_empty(&run.plan))
        TRY(commit_expiry(&run, due, report, err));
    ASSERT(run.after || options->dry_run || is_empty(&run.plan));

    report->snapshots_expired = run.plan.snapshots_dropped;
    report->snapshots_kept = run.after
                                 ? run.after->snapshot_count
                                 : run.plan.table->snapshot_count - run.plan.snapshots_dropped;
    report->refs_expired = run.plan.refs_dropped;
    report->kept_for_batch_ids = run.plan.kept_for_batch_ids;
    report->kept_for_unsettled = run.plan.kept_for_unsettled;
    if (run.after && !options->keep_files) {
        error problem;
        if (expire_files(&run.on, &run.base, &run.plan, run.after, report, &problem) != OK)
            report->files_left = problem;
    }
    return OK;
}
