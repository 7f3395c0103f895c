/* `icefence leftovers`: lists what could still hold erased rows. The lake is searched by
 * upkeep/leftovers.h. This file adds what this host knows of: the gateway's caches, and the
 * ClickHouse tables that its jobs fill from the table or export to it. */
#include "cache_leftovers.h"
#include "clickhouse/sql.h"
#include "follow/ledger.h"
#include "host_jobs.h"
#include "rewrites.h"

#include <inttypes.h>

static const char out_of_sight[] =
    "versions and backups of the store, files registered from other folders, other hosts' caches "
    "and jobs, copies that no job makes, and what ClickHouse has dropped but not yet removed";

/* Rows that a lightweight DELETE has only masked count too. */
static status search_copy(leftover_search *search, const follow_job *job, const sql_table *copy,
                          const char *remedy, error *err) {
    SCRATCH(work);
    file_reading reading = *search->reading;
    reading.server = &job->server;
    reading.settings = (pairs){0};
    TRY_ALLOC(pairs_merge(&work, &reading.settings, &search->reading->settings) &&
                  pairs_add(&work, &reading.settings, "apply_deleted_mask", "0"),
              err);
    buf sql = buf_make(&work, SQL_MOST_BYTES);
    sql_append(&sql, "SELECT count() FROM $t WHERE ", copy);
    TRY(write_match(&sql, search->where, err));
    leftover item = {"clickhouse", text_format(&work, "%s.%s", copy->database, copy->name), ABSENT,
                     remedy};
    clickhouse_result reply;
    error cause;
    status result = file_reading_run(&work, &reading, &sql, 1, &reply, &cause);
    if (result == OK && !slice_to_int64(slice_of(reply.cells.items[0]), &item.rows))
        item.rows = ABSENT;
    item.remedy = result == OK ? item.remedy : cause.message;
    return item.rows == 0 || result == ERR_NOT_FOUND ? OK : leftover_add(search, item, err);
}

/* A mirror's spare, or a step that is not yet published, may hold rows that the target lacks. */
static status search_work_tables(leftover_search *search, const follow_job *job, error *err) {
    SCRATCH(work);
    clickhouse_result tables;
    error cause;
    if (ledger_list_filled(&work, job, &tables, &cause) != OK)
        return leftover_add(search, (leftover){"unlisted", job->name, ABSENT, cause.message}, err);
    for (size_t i = 0; i < tables.row_count; i++) {
        sql_table each = {clickhouse_cell(&tables, i, 0), clickhouse_cell(&tables, i, 1)};
        TRY(search_copy(search, job, &each, "a work table; let its job go on", err));
    }
    return OK;
}

static status search_job(leftover_search *search, const follow_job *job, error *err) {
    static const char remedy[] = "remove them with ALTER TABLE ... DELETE";
    if (job->target.name && !job->type->attaches) {
        TRY(search_copy(search, job, &job->target, remedy, err));
        TRY(search_work_tables(search, job, err));
    }
    for (size_t i = 0; i < job->views.count; i++)
        TRY(search_copy(search, job, &job->views.items[i], remedy, err));
    return OK;
}

static status search_jobs(invocation *call, leftover_search *search, error *err) {
    follow_jobs jobs;
    TRY(jobs_on_table(call->scope, call->client, &search->reading->table.ref, NULL, &jobs, err));
    for (size_t i = 0; i < jobs.count; i++)
        TRY(search_job(search, jobs.items[i], err));
    return OK;
}

static json *leftover_to_json(arena *scope, const leftover *item) {
    json *out = json_new(scope, JSON_OBJECT);
    bool built = json_set(out, "kind", json_new_text(scope, item->kind)) &&
                 json_set(out, "name", json_new_text(scope, item->name)) &&
                 json_set(out, "rows", count_to_json(scope, item->rows)) &&
                 json_set(out, "remedy", json_new_text(scope, item->remedy));
    return built ? out : NULL;
}

static status print_found(const invocation *call, const leftover_list *found, error *err) {
    json *out = json_new(call->scope, JSON_OBJECT), *list = json_new(call->scope, JSON_ARRAY);
    for (const leftover *item = found->items; item != found->items + found->count; item++) {
        SCRATCH(work);
        const char *rows = item->rows == ABSENT
                               ? "not searched"
                               : text_format(&work, "%" PRId64 " found", item->rows);
        char *line = rows ? text_format(&work, "%-10s %s (%s): %s", item->kind, item->name, rows,
                                        item->remedy)
                          : NULL;
        for (char *at = line; at && *at; at++)
            *at = (char)((unsigned char)*at < ' ' ? '?' : *at);
        if (call->json)
            TRY_ALLOC(json_push(list, leftover_to_json(call->scope, item)), err);
        else
            TRY(print_line(line, err));
    }
    TRY_ALLOC(json_set(out, "erased", json_new_bool(call->scope, found->count == 0)) &&
                  (!call->json || json_set(out, "leftovers", list)) &&
                  json_set(out, "not_checked", json_new_text(call->scope, out_of_sight)),
              err);
    return print_object(call, out, err);
}

static status search_all(invocation *call, const rewrite_target *target, leftover_search *search,
                         error *err) {
    TRY(filter_parse(call->scope, target->options.where, search->reading->table.schema,
                     &search->where, err));
    TRY(leftovers_in_lake(search, err));
    TRY(leftovers_in_caches(search, target->options.where, err));
    return search_jobs(call, search, err);
}

static status run(invocation *call, error *err) {
    rewrite_target target;
    TRY(rewrite_target_of(call, true, &target, err));
    if (target.table.ref || target.table.snapshot_id != ABSENT)
        return USAGE_ERROR(call, err, "every branch and tag is searched; leave out the @ part");
    file_reading reading;
    TRY(file_reading_open(call->scope, call->client, &target.table, target.options.server,
                          target.options.timeout_ms, true, &reading, err));
    leftover_search search = {call->scope, &reading, .progress = target.options.progress};
    status result = search_all(call, &target, &search, err);
    progress_clear(&target.progress);
    TRY_IN(result, err, "%s", reading.table.name);
    TRY(print_found(call, &search.found, err));
    return search.found.count == 0
               ? OK
               : FAIL(err, ERR_EXISTS, "%s: the rows may remain in %zu place%s", reading.table.name,
                      search.found.count, search.found.count == 1 ? "" : "s");
}

const command cmd_leftovers = {
    .name = "leftovers",
    .operands = "TABLE",
    .fewest_operands = 1,
    .most_operands = 1,
    .summary = "List whatever could still hold deleted rows",
    .details = "It searches the files of every snapshot, and the ClickHouse tables of this\n"
               "host's jobs. It also lists orphans, staged files and the gateway's caches.\n"
               "The exit status is 0 only if it finds nothing.",
    .options =
        (const command_option[]){
            {"where", "FILTER", "the rows to look for, as given to delete"},
            SERVER_OPTIONS,
            {0},
        },
    .run = run,
};
