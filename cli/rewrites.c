/* A config without a ClickHouse server is no fault here, since dropping whole files needs none. */
#include "rewrites.h"

#include "duration.h"

#include <inttypes.h>
#include <stdio.h>

status rewrite_target_of(invocation *call, bool needs_filter, rewrite_target *out, error *err) {
    const pairs *given = &call->options;
    *out = (rewrite_target){
        .options = {.where = slice_of(pairs_text(given, "where", "")),
                    .dry_run = pairs_bool(given, "dry-run", false),
                    .accepts_null_loss = pairs_bool(given, "accept-null-loss", false)}};
    size_t filters = 0;
    for (size_t i = 0; i < given->count; i++)
        filters += text_equal(given->items[i].key, "where");
    if (filters > 1)
        return USAGE_ERROR(call, err, "--where is given twice; join the filters with AND or OR");
    if ((needs_filter || filters > 0) && slice_trim(out->options.where).size == 0)
        return USAGE_ERROR(call, err, "--where needs a filter, such as \"id = 7\"");
    TRY(option_duration(call, "timeout", &out->options.timeout_ms, err));
    out->options.progress = progress_on_terminal(&out->progress);

    const config *settings = &call->client->settings;
    bool has_server = pairs_get(given, "server");
    for (size_t i = 0; i < settings->sections.count; i++)
        has_server |= text_equal(settings->sections.items[i].kind, "clickhouse");
    if (has_server) {
        TRY(clickhouse_server_of(settings, pairs_get(given, "server"), &out->server, err));
        out->options.server = &out->server;
    }
    return table_ref_parse(call->scope, slice_of(call->operands.items[0]), &out->table, err);
}

json *count_to_json(arena *scope, int64_t count) {
    return count == ABSENT ? json_new(scope, JSON_NULL) : json_new_int(scope, count);
}

static json *report_to_json(const invocation *call, const char *outcome,
                            const rewrite_report *report, bool with_deleted_rows) {
    arena *scope = call->scope;
    const struct {
        const char *key;
        int64_t count;
    } counts[] = {
        {"snapshot_id", report->snapshot_id},
        {with_deleted_rows ? "deleted_records" : NULL, report->deleted_rows},
        {"removed_files", report->removed.data_files},
        {"removed_bytes", report->removed.bytes},
        {"removed_delete_files", report->removed.delete_files},
        {"rewritten_files", report->rewritten_files},
        {"added_files", report->added_files},
        {"added_bytes", report->added_bytes},
        {"files_not_owned", report->files_not_owned},
    };
    json *out = json_new(scope, JSON_OBJECT);
    bool built = json_set(out, "status", json_new_text(scope, outcome));
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        built = built && (!counts[i].key ||
                          json_set(out, counts[i].key, count_to_json(scope, counts[i].count)));
    int64_t before = report->snapshot_id == ABSENT ? ABSENT : report->removed.parent_id;
    return built && json_set(out, "undo", undo_to_json(scope, call->operands.items[0], before))
               ? out
               : NULL;
}

status print_rewrite(const invocation *call, const rewrite_target *target,
                     const rewrite_report *report, bool with_deleted_rows, error *err) {
    const char *outcome = !report->has_work         ? "unchanged"
                          : target->options.dry_run ? "dry_run"
                                                    : "committed";
    if (report->files_not_owned > 0)
        fprintf(stderr,
                "icefence: warning: expire will not delete %" PRId64 " of the removed files, since "
                "they are not in a folder that the table owns; the first is %s\n",
                report->files_not_owned, report->first_not_owned);
    status printed =
        print_object(call, report_to_json(call, outcome, report, with_deleted_rows), err);
    /* The exit status must tell the truth about the table, whatever became of the output. */
    if (printed == OK || report->snapshot_id == ABSENT)
        return printed;
    fprintf(stderr, "icefence: committed, but %s\n", err->message);
    return OK;
}
