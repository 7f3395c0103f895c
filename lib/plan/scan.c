/* Chooses how a SELECT reads a table. Under `plan = gateway` there is no choice. Otherwise it tries
 * a file list where that may pay, then the pinned reader, and then a list as a repair for a table
 * that the reader would get wrong.
 *
 * Giving up on a file list is no fallback in R5's sense: the pinned reader reads the same verified
 * snapshot, with parsers of its own. A missing file, or one outside the allowed locations, still
 * fails the query. */
#include "plan/scan.h"

#include "base/trace.h"
#include "clickhouse/expression.h"
#include "clickhouse/types.h"
#include "plan/attach.h"
#include "plan/examine.h"
#include "plan/file_plan.h"
#include "plan/scan_cost.h"
#include "table/gateway_client.h"

#include <strings.h>

typedef struct {
    arena *scope;
    client *client;
    const resolved_table *table;
    manifest_source source;
    const filter *where;
    buf sql;
    scan_plan *plan;
    error *err;
} scan;

plan_choice plan_choice_of(const char *name) {
    static const char *const names[] = {[PLAN_AUTO] = "auto",
                                        [PLAN_PINNED] = "pinned",
                                        [PLAN_FILES] = "files",
                                        [PLAN_GATEWAY] = "gateway"};
    for (plan_choice choice = PLAN_AUTO; name && choice <= PLAN_GATEWAY; choice++)
        if (strcasecmp(name, names[choice]) == 0)
            return choice;
    return PLAN_CONFIGURED;
}

plan_choice configured_plan(const client *from, const catalog *in) {
    return plan_choice_of(
        pairs_text(catalog_settings(in), "plan", pairs_text(from->general, "plan", "auto")));
}

status require_gateway(const client *from, const resolved_table *table, error *err) {
    return configured_plan(from, table->catalog) == PLAN_GATEWAY ? gateway_probe(from, err) : OK;
}

const char *scan_plan_name(const scan_plan *plan) {
    return plan->uses_gateway ? "gateway" : plan->uses_files ? "files" : "pinned";
}

static bool add_tested_columns(arena *scope, const filter *where, field_ids *ids) {
    for (size_t i = 0; i < where->operands.count; i++)
        if (!add_tested_columns(scope, where->operands.items[i], ids))
            return false;
    if (where->path.count == 0)
        return true;
    for (size_t i = 0; i < ids->count; i++)
        if (ids->items[i] == filter_field(where)->id)
            return true;
    int32_t *slot = VECTOR_PUSH(scope, ids);
    if (slot)
        *slot = filter_field(where)->id;
    return slot != NULL;
}

/* Statistics take most of a decoded manifest. All of them serve any later filter, but those of a
 * large table would flush the cache on every call, so it keeps only what this filter tests. */
static status choose_statistics(scan *job, const filter *where, manifest_source *source) {
    pairs summary;
    TRY(snapshot_summary(job->scope, job->table->snapshot, &summary, job->err));
    double bytes = (double)pairs_int(&summary, "total-data-files", 0) *
                   job->table->metadata->last_column_id * sizeof(column_stats);
    if (bytes <= (double)cache_capacity(source->parsed) / 4)
        return OK;
    field_ids *tested = NEW(job->scope, field_ids);
    TRY_ALLOC(tested && add_tested_columns(job->scope, where, tested), job->err);
    source->columns = tested;
    return OK;
}

static status write_files(scan *job, bool is_repair) {
    const resolved_table *table = job->table;
    live_files live;
    const filter *where =
        job->where && statistics_may_be_stale(table->metadata) ? NULL : job->where;
    manifest_source source = job->source;
    if (where)
        TRY(choose_statistics(job, where, &source));
    TRY(live_files_load(job->scope, &source, table->metadata, table->snapshot, where,
                        detail_for_list(&table->schema->columns), &live, job->err));
    job->plan->files = (int64_t)live.files.count;
    job->plan->manifests_read = (int64_t)live.manifests_read;
    job->plan->manifests_total = (int64_t)live.manifests_total;
    file_plan plan = {live.files.items, live.files.count, live.deletes, .is_repair = is_repair};
    return file_plan_select(&job->sql, &job->source, table, &plan, job->err);
}

static bool list_declined(status result) {
    return result == ERR_UNSUPPORTED || result == ERR_LIMIT || result == ERR_MALFORMED;
}

/* Leaves `uses_files` false, with the reason, where the pinned reader should be used instead. */
static status try_files(scan *job, plan_choice choice) {
    scan_cost cost = {true, choice == PLAN_FILES ? "plan = files"
                                                 : "the filter has already chosen the files"};
    size_t start = job->sql.size;
    status result = OK;
    if (choice == PLAN_AUTO && !job->where)
        result = scan_cost_of(job->scope, &job->source, job->table, &cost, job->err);
    if (result == OK && cost.files_win)
        result = write_files(job, false);
    job->plan->uses_files = result == OK && cost.files_win;
    if (result == OK)
        job->plan->reason = cost.reason;
    else if (result == ERR_TIMEOUT && choice == PLAN_AUTO)
        job->plan->reason = "planning ran out of time; the next call goes on from what was read";
    else if (list_declined(result))
        job->plan->reason =
            text_format(job->scope, "a file list will not do: %s", job->err->message);
    else
        return result;
    TRY_ALLOC(job->plan->reason, job->err);
    if (!job->plan->uses_files)
        buf_truncate(&job->sql, start);
    return OK;
}

/* `job->err` says why the pinned reader will not do. If a list will not either, that stands. */
static status repair(scan *job) {
    error refusal = *job->err;
    TRY(clickhouse_check_types(&job->table->schema->columns, job->err)); /* no reader helps there */
    status result = write_files(job, true);
    if (list_declined(result)) {
        error_advise(&refusal, "a file list will not do either: %.400s", job->err->message);
        *job->err = refusal;
        return refusal.code;
    }
    TRY(result);
    job->plan->uses_files = true;
    job->plan->reason = text_format(job->scope, "the pinned reader would misread it: %.*s",
                                    (int)strcspn(refusal.message, ";"), refusal.message);
    TRY_ALLOC(job->plan->reason, job->err);
    return OK;
}

static status write_rows(scan *job, plan_choice choice) {
    const resolved_table *table = job->table;
    pinned_table pinned;
    if (choice == PLAN_GATEWAY) {
        job->plan->uses_gateway = true;
        job->plan->reason = "plan = gateway";
        TRY(gateway_table_of(job->scope, job->client, table, ABSENT, &pinned, job->err));
        return pinned_select(&job->sql, &pinned, job->err);
    }
    TRY(pinned_table_of(table, &pinned, job->err));
    if (!table->snapshot) {
        job->plan->reason = "the table has no snapshot";
        return pinned_select(&job->sql, &pinned, job->err);
    }
    bool may_list =
        choice == PLAN_FILES || (choice == PLAN_AUTO && table->verified != VERIFIED_CATALOG);
    status result = pinned_check(&pinned, job->err);
    if (result != OK)
        return may_list ? repair(job) : result;

    job->plan->reason = choice == PLAN_PINNED
                            ? "plan = pinned"
                            : "verify = catalog, so this host does not read storage";
    storage hurried = table->store;
    if (choice == PLAN_AUTO)
        hurried.due = deadline_in(deadline_left_ms(table->store.due) / 2);
    job->source.store = &hurried;
    result = may_list ? try_files(job, choice) : OK;
    job->source.store = &table->store;
    if (result != OK || job->plan->uses_files)
        return result;

    TRY(examine_snapshot(job->scope, job->client, table, &pinned.findings, job->err));
    return faults_refuse(pinned.findings, job->err) == OK
               ? pinned_select(&job->sql, &pinned, job->err)
               : repair(job);
}

static status write_scan(scan *job, slice filter_text, plan_choice choice) {
    TRY(filter_parse(job->scope, filter_text, job->table->schema, &job->where, job->err));
    buf condition = buf_make(job->scope, job->sql.limit / 2);
    buf_text(&condition, " WHERE ");
    if (job->where) {
        buf_text(&job->sql, "SELECT * FROM (");
        buf_truncate(&condition, 0);
        buf_text(&condition, ") WHERE ");
        TRY_IN(clickhouse_filter(&condition, job->where, job->err), job->err, "the filter");
        buf_text(&condition, " AND ");
    }
    write_settings_guard(&condition, job->table->metadata);
    TRY(buf_check(&condition, job->where ? "the filter, written as SQL," : "the SELECT", job->err));
    job->sql.limit -= condition.size;
    TRY(write_rows(job, choice));
    TRACE("plan", "%s: %s, since %s", job->table->name, scan_plan_name(job->plan),
          job->plan->reason);
    job->sql.limit += condition.size;
    buf_slice(&job->sql, buf_contents(&condition));
    return buf_finish(&job->sql, "the SELECT", &job->plan->sql, job->err);
}

static scan scan_make(arena *scope, client *from, const resolved_table *table, scan_plan *out,
                      error *err) {
    *out = (scan_plan){.files = ABSENT, .manifests_read = ABSENT, .manifests_total = ABSENT};
    return (scan){
        scope, from, table, manifest_source_of(from, table), NULL, select_buffer(scope, table),
        out,   err};
}

status scan_select(arena *scope, client *from, const resolved_table *table,
                   const scan_request *request, scan_plan *out, error *err) {
    scan job = scan_make(scope, from, table, out, err);
    TRY_IN(write_scan(&job, request->filter,
                      request->plan == PLAN_CONFIGURED ? configured_plan(from, table->catalog)
                                                       : request->plan),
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

status attach_definition(client *from, const resolved_table *table, buf *out, bool *is_view,
                         error *err) {
    SCRATCH(scope);
    pinned_table pinned;
    bool by_gateway = configured_plan(from, table->catalog) == PLAN_GATEWAY;
    if (!by_gateway)
        TRY(pinned_table_of(table, &pinned, err));
    /* ClickHouse opens an engine table as it starts, and would wait for a gateway that is down. */
    *is_view |= by_gateway || !pinned.snapshot || pinned.access.cluster;
    if (!*is_view) {
        TRY(pinned_check(&pinned, err));
        TRY(examine_snapshot(&scope, from, table, &pinned.findings, err));
        *is_view = !pinned_engine_suffices(&pinned);
    }
    if (*is_view) {
        scan_plan plan;
        scan job = scan_make(&scope, from, table, &plan, err);
        TRY(write_scan(&job, (slice){0}, by_gateway ? PLAN_GATEWAY : PLAN_PINNED));
        buf_format(out, "AS (%s)", plan.sql);
    } else {
        buf_text(out, "ENGINE = ");
        TRY(pinned_engine(out, &pinned, err));
    }
    return buf_check(out, "the definition", err);
}
