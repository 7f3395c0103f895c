/* The commit of an expiry. It asserts the uuid and every ref, and files go only once it is proven.
 *
 * Removing a snapshot twice does no harm, so an unknown outcome is settled by looking and trying
 * again. A busy writer makes the assertions fail, so a plan outlives a conflict: a retry loads only
 * the refs, which is less work than the writer has between two of its commits. */
#include "write/expire.h"

#include "base/os.h"
#include "write/expire_files.h"
#include "write/request.h"

enum {
    FIRST_BACKOFF_MS = 2,
    CONFLICT_BACKOFF_MS = 50,
    OUTAGE_BACKOFF_MS = 2000
};

typedef struct {
    arena *scope;
    upkeep on;
    const expire_options *options;
    expire_report *report;
    deadline due;
    resolved_table base; /* what `plan` was made from */
    expiry_plan plan;
    bool one_per_update; /* for catalogs that take only one id in a remove-snapshots */
    bool may_have_landed;
    const table_metadata *after; /* once the plan is known to have been carried out */
} expiry;

static status make_plan(expiry *run, error *err) {
    SCRATCH(work);
    journal_entries unsettled = {0};
    TRY(journal_list(&work, run->on.client->state_dir, &unsettled, err));
    TRY_IN(expiry_plan_make(run->scope, run->base.metadata, &run->options->retention, &unsettled,
                            os->wall_ms(), &run->plan, err),
           err, "%s", run->base.name);
    return OK;
}

static void require_ref(commit_request *request, const char *name, json *snapshot_id) {
    request_require(request, "assert-ref-snapshot-id");
    request_set_text(request, "ref", name);
    request_set(request, "snapshot-id", snapshot_id);
}

static status make_request(arena *scope, const expiry *run, const table_metadata *now,
                           const char **body, error *err) {
    const table_metadata *base = run->plan.table;
    commit_request request = request_make(scope);
    request_require(&request, "assert-table-uuid");
    request_set_text(&request, "uuid", base->uuid);
    if (!metadata_ref(now, MAIN_BRANCH))
        require_ref(&request, MAIN_BRANCH, json_new(scope, JSON_NULL));
    for (size_t i = 0; i < now->ref_count; i++)
        require_ref(&request, now->refs[i].name, json_new_int(scope, now->refs[i].snapshot_id));

    for (size_t i = 0; i < base->ref_count; i++) {
        if (!run->plan.drop_ref[i])
            continue;
        request_update(&request, "remove-snapshot-ref");
        request_set_text(&request, "ref-name", base->refs[i].name);
    }
    json *ids = NULL;
    for (size_t i = 0; i < base->snapshot_count; i++) {
        if (!run->plan.drop_snapshot[i])
            continue;
        if (!ids || run->one_per_update) {
            request_update(&request, "remove-snapshots");
            request_set(&request, "snapshot-ids", ids = json_new(scope, JSON_ARRAY));
        }
        TRY_ALLOC(json_push(ids, json_new_int(scope, base->snapshots[i].id)), err);
    }
    return request_finish(&request, &run->base.ref.id, body, err);
}

static bool carried_out(const expiry_plan *plan, const table_metadata *now) {
    const table_metadata *base = plan->table;
    bool done = text_equal(now->uuid, base->uuid);
    for (size_t i = 0; i < base->snapshot_count; i++)
        done = done && !(plan->drop_snapshot[i] && metadata_snapshot(now, base->snapshots[i].id));
    for (size_t i = 0; i < base->ref_count; i++)
        done = done && !(plan->drop_ref[i] && metadata_ref(now, base->refs[i].name));
    return done;
}

static status adopt_reply(arena *scope, expiry *run, slice body, error *err) {
    table_reply *reply = NEW(scope, table_reply);
    TRY_ALLOC(reply, err);
    TRY(table_reply_parse(scope, run->base.catalog, body, run->due, reply, err));
    if (!carried_out(&run->plan, &reply->metadata))
        return FAIL(err, ERR_UNSUPPORTED, "the catalog accepted the commit but did not apply it");
    run->after = &reply->metadata;
    return OK;
}

/* ERR_CONFLICT and ERR_UNAVAILABLE call for another attempt. */
static status send_plan(expiry *run, const table_metadata *now, error *err) {
    SCRATCH(work);
    const char *body = NULL;
    TRY(make_request(&work, run, now, &body, err));
    /* Not the run's deadline: a last attempt cut short would turn a clean failure into doubt. */
    deadline due = deadline_in(client_timeout_ms(run->on.client, run->base.catalog));
    catalog_request request = {.method = "POST",
                               .route = ROUTE_TABLE,
                               .id = &run->base.ref.id,
                               .body = slice_of(body),
                               .due = due};
    http_response response = {0};
    run->report->attempts++;
    status result = catalog_send(&work, run->base.catalog, &request, &response, err);
    if (result != OK) {
        run->may_have_landed |= response.sent;
        return response.sent ? ERR_UNAVAILABLE : result;
    }
    if (response.code / 100 == 2) {
        run->may_have_landed = true;
        result = adopt_reply(&work, run, response.body, err);
        if (result == OK)
            arena_adopt(run->scope, &work);
        return result == OK || result == ERR_UNSUPPORTED ? result : ERR_UNAVAILABLE;
    }
    run->may_have_landed |= response.code / 100 != 4;
    result = catalog_explain(run->base.catalog, &response, err);
    if (response.code == 400 && !run->one_per_update && run->plan.snapshots_dropped > 1) {
        run->one_per_update = true;
        return ERR_CONFLICT;
    }
    return result;
}

static bool is_empty(const expiry_plan *plan) {
    return plan->snapshots_dropped == 0 && plan->refs_dropped == 0;
}

static status attempt_again(expiry *run, bool must_look, error *err) {
    SCRATCH(work);
    resolved_table now;
    if (!must_look) {
        TRY(upkeep_reload(&work, &run->on, false, &now, err));
        if (expiry_plan_holds(&run->plan, now.metadata))
            return send_plan(run, now.metadata, err);
    }
    TRY(upkeep_reload(&work, &run->on, true, &now, err));
    arena_adopt(run->scope, &work);
    if (carried_out(&run->plan, now.metadata)) {
        run->after = now.metadata;
        return OK;
    }
    if (!expiry_plan_holds(&run->plan, now.metadata)) {
        run->base = now;
        TRY(make_plan(run, err));
    }
    return is_empty(&run->plan) ? OK : send_plan(run, now.metadata, err);
}

static status commit_plan(expiry *run, error *err) {
    status result = send_plan(run, run->base.metadata, err);
    for (int retry = 0; result == ERR_CONFLICT || result == ERR_UNAVAILABLE; retry++) {
        bool outage = result == ERR_UNAVAILABLE;
        int64_t cap_ms = outage ? OUTAGE_BACKOFF_MS : CONFLICT_BACKOFF_MS;
        if (!sleep_before(run->due, backoff_ms(retry, FIRST_BACKOFF_MS, cap_ms))) {
            error_advise(err, "gave up after %zu attempts (see expire.timeout-ms)",
                         run->report->attempts);
            break;
        }
        result = attempt_again(run, outage, err);
    }
    if (result == OK)
        return OK;
    if (!text_starts_with(err->message, run->base.name))
        error_prefix(err, "%s", run->base.name);
    if (!run->may_have_landed || result == ERR_UNSUPPORTED)
        return err->code = result;
    error_advise(err, "the snapshots may have been removed, and no file was; run expire again");
    return err->code = ERR_UNKNOWN;
}

status expire_table(client *from, const table_ref *table, const expire_options *options,
                    expire_report *report, error *err) {
    SCRATCH(scope);
    *report = (expire_report){0};
    expiry run = {.scope = &scope, .options = options, .report = report};
    TRY(upkeep_open(&scope, from, table, "expire", &run.on, err));
    run.base = run.on.table;
    run.due = deadline_in(pairs_int(catalog_settings(run.base.catalog), "expire.timeout-ms",
                                    EXPIRE_DEFAULT_TIMEOUT_MS));
    TRY(make_plan(&run, err));
    if (!options->dry_run && !is_empty(&run.plan))
        TRY(commit_plan(&run, err));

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
