/* Giving up on a file list is no fallback in R5's sense: the pinned reader reads the same verified
 * snapshot, with parsers of its own. A missing file, or one outside the allowed locations, still
 * fails the query. */
#include "read/scan.h"

#include "clickhouse/expression.h"
#include "read/attach.h"
#include "read/file_plan.h"
#include "read/scan_cost.h"

#include <strings.h>

typedef struct {
    arena *scope;
    const resolved_table *table;
    manifest_source source;
    const filter *where;
    buf sql;
    scan_plan *plan;
    error *err;
} scan;

plan_choice plan_choice_of(const char *name) {
    static const char *const names[] = {
        [PLAN_AUTO] = "auto", [PLAN_PINNED] = "pinned", [PLAN_FILES] = "files"};
    for (plan_choice choice = PLAN_AUTO; name && choice <= PLAN_FILES; choice++)
        if (strcasecmp(name, names[choice]) == 0)
            return choice;
    return PLAN_CONFIGURED;
}

static status write_files(scan *job) {
    const resolved_table *table = job->table;
    live_files live;
    TRY(live_files_load(job->scope, &job->source, table->metadata, table->snapshot, job->where,
                        &live, job->err));
    job->plan->files = (int64_t)live.files.count;
    job->plan->manifests_read = (int64_t)live.manifests_read;
    job->plan->manifests_total = (int64_t)live.manifests_total;
    file_plan plan = {live.files.items, live.files.count, live.deletes_apply, false, false};
    return file_plan_select(&job->sql, &job->source, table, &plan, job->err);
}

/* Leaves `uses_files` false, with the reason, where the pinned reader should be used instead. */
static status try_files(scan *job, plan_choice choice, const char *why_not_pinned) {
    scan_cost cost = {true, choice == PLAN_FILES ? "plan = files"
                            : why_not_pinned     ? why_not_pinned
                                                 : "the filter has already chosen the files"};
    size_t start = job->sql.size;
    status result = OK;
    if (choice == PLAN_AUTO && !job->where && !why_not_pinned)
        result = scan_cost_of(job->scope, &job->source, job->table, &cost, job->err);
    if (result == OK && cost.files_win)
        result = write_files(job);
    job->plan->uses_files = result == OK && cost.files_win;
    if (result == OK)
        job->plan->reason = cost.reason;
    else if (result == ERR_TIMEOUT && choice == PLAN_AUTO && !why_not_pinned)
        job->plan->reason = "planning ran out of time; the next call goes on from what was read";
    else if (result == ERR_UNSUPPORTED || result == ERR_LIMIT || result == ERR_MALFORMED)
        job->plan->reason =
            text_format(job->scope, "a file list will not do: %s", job->err->message);
    else
        return result;
    TRY_ALLOC(job->plan->reason, job->err);
    if (!job->plan->uses_files)
        buf_truncate(&job->sql, start);
    return OK;
}

static status write_rows(scan *job, plan_choice choice) {
    const resolved_table *table = job->table;
    pinned_table pinned;
    error refusal;
    TRY(pinned_table_of(table, &pinned, job->err));
    bool can_pin = pinned_check(&pinned, &refusal) == OK;
    storage hurried = table->store;
    if (choice == PLAN_AUTO && can_pin) {
        hurried.due = deadline_in(deadline_left_ms(table->store.due) / 2);
        job->source.store = &hurried;
    }
    status result = OK;
    if (!table->snapshot)
        job->plan->reason = "the table has no snapshot";
    else if (choice == PLAN_PINNED)
        job->plan->reason = "plan = pinned";
    else if (choice == PLAN_AUTO && table->verified == VERIFIED_CATALOG)
        job->plan->reason = "verify = catalog, so this host does not read storage";
    else
        result = try_files(job, choice, can_pin ? NULL : "the pinned reader would misread it");
    job->source.store = &table->store;
    if (result != OK || job->plan->uses_files)
        return result;
    result = pinned_select(&job->sql, &pinned, job->err);
    if (result == ERR_UNSUPPORTED && job->plan->files != ABSENT &&
        !strstr(job->plan->reason, refusal.message))
        error_advise(job->err, "%.400s", job->plan->reason);
    return result;
}

static status write_scan(scan *job, slice filter_text, plan_choice choice) {
    TRY(filter_parse(job->scope, filter_text, job->table->schema, &job->where, job->err));
    buf condition = buf_make(job->scope, job->sql.limit / 2);
    if (job->where) {
        buf_text(&job->sql, "SELECT * FROM (");
        buf_text(&condition, ") WHERE ");
        TRY_IN(clickhouse_filter(&condition, job->where, job->err), job->err, "the filter");
        TRY(buf_check(&condition, "the filter, written as SQL,", job->err));
    }
    job->sql.limit -= condition.size;
    TRY(write_rows(job, choice));
    job->sql.limit += condition.size;
    buf_slice(&job->sql, buf_contents(&condition));
    return buf_finish(&job->sql, "the SELECT", &job->plan->sql, job->err);
}

status scan_select(arena *scope, client *from, const resolved_table *table,
                   const scan_request *request, scan_plan *out, error *err) {
    const char *configured = pairs_text(catalog_settings(table->catalog), "plan",
                                        pairs_text(from->general, "plan", "auto"));
    *out = (scan_plan){.files = ABSENT, .manifests_read = ABSENT, .manifests_total = ABSENT};
    scan job = {scope, table, manifest_source_of(from, table), NULL, select_buffer(scope, table),
                out,   err};
    TRY_IN(
        write_scan(&job, request->filter,
                   request->plan == PLAN_CONFIGURED ? plan_choice_of(configured) : request->plan),
        err, "%s", table->name);
    return OK;
}

status attach_select(arena *scope, client *from, const resolved_table *table, const char **sql,
                     error *err) {
    scan_plan plan;
    TRY(scan_select(scope, from, table, &(scan_request){0}, &plan, err));
    *sql = plan.sql;
    return OK;
}
