/* `icefence export`: commits the rows of a SELECT (export/export.h).
 *
 * Without a batch id it makes one up, and keeps that in the state folder until it has printed the
 * result. So the same command, run again after a kill, finds out whether the first run landed. */
#include "base/file.h"
#include "base/random.h"
#include "batches.h"
#include "duration.h"
#include "export/export.h"
#include "host_jobs.h"
#include "json/state_file.h"

#include <errno.h>
#include <stdio.h>

enum {
    DEFAULT_TIMEOUT_MS = 24 * 3600 * 1000
};

static const size_t longest_select = 16 * MIB;
static const state_format run_format = {"the note of an export", 1, KIB};

static status read_select(invocation *call, const char **select, error *err) {
    slice text = slice_of(call->operands.items[1]);
    if (slice_equal(text, slice_of("-"))) {
        buf all = buf_make(call->scope, longest_select);
        char piece[4096];
        for (size_t size = 0; !all.failure && (size = fread(piece, 1, sizeof piece, stdin));)
            buf_append(&all, piece, size);
        TRY(file_check(ferror(stdin) ? -errno : 0, "read", "standard input", err));
        TRY(buf_check(&all, "the SELECT", err));
        text = buf_contents(&all);
    }
    if (text_starts_with(text.data, "\xef\xbb\xbf"))
        text = (slice){text.data + 3, text.size - 3};
    for (text = slice_trim(text); text.size && text.data[text.size - 1] == ';';)
        text = slice_trim((slice){text.data, text.size - 1});
    if (text.size == 0 || memchr(text.data, '\0', text.size))
        return USAGE_ERROR(call, err, "the SELECT is empty, or is not UTF-8 text");
    TRY_ALLOC(*select = slice_copy(call->scope, text), err);
    return OK;
}

/* Sets the id of the run that was cut short, or else a new one. `*path` is where it is kept. */
static status take_id(invocation *call, const table_ref *table, export_request *request,
                      const char **path, bool *is_new, error *err) {
    arena *scope = call->scope;
    const char *words =
        text_format(scope, "%s\n%s\n%d\n%s", table_ref_text(scope, table), request->server->url,
                    request->replace_partitions, request->select);
    digest hash;
    TRY_ALLOC(words && sha256(slice_of(words), &hash), err);
    *path =
        text_format(scope, "%s/export/%.32s.json", call->client->state_dir, digest_hex(&hash).text);
    TRY_ALLOC(*path, err);
    json *note = NULL;
    const char *id = NULL;
    status found = state_file_read(scope, &run_format, *path, &note, err);
    *is_new = found == ERR_NOT_FOUND;
    if (!*is_new) {
        TRY(found);
        TRY(json_get_text(note, "batch-id", JSON_REQUIRED, &id, err));
        return batch_id_parse(scope, slice_of(id), &request->batch.id, err);
    }
    TRY_ALLOC(id = text_format(scope, "export-%s", uuid_v4().text), err);
    buf text;
    json_writer to = state_begin(scope, &run_format, &text);
    json_put_text(&to, "batch-id", id);
    TRY(file_make_parents(*path, err));
    TRY(state_file_write(&to, &run_format, *path, err));
    return batch_id_parse(scope, slice_of(id), &request->batch.id, err);
}

static const char *branch_of(const table_ref *table) {
    return table->ref ? table->ref : MAIN_BRANCH;
}

static status find_jobs(invocation *call, const table_ref *table, export_request *request,
                        error *err) {
    follow_jobs jobs;
    TRY(jobs_on_table(call->scope, call->client, table, "export", &jobs, err));
    for (size_t i = 0; i < jobs.count; i++) {
        const follow_job *job = jobs.items[i];
        if (!text_equal(branch_of(&job->source), branch_of(table)))
            continue;
        known_job *slot = VECTOR_PUSH(call->scope, &request->jobs);
        TRY_ALLOC(slot, err);
        *slot = (known_job){pairs_get(job->settings, "writer"), pairs_get(job->settings, "cursor"),
                            pairs_get(job->settings, "start-after")};
    }
    return OK;
}

static json *result_to_json(const invocation *call, const export_request *request) {
    arena *scope = call->scope;
    const batch *done = &request->batch;
    json *out = request->replace_partitions ? overwrite_to_json(call, done, &request->overwrite)
                                            : batch_to_json(scope, done);
    bool built = json_set(out, "added_bytes", json_new_int(scope, request->bytes)) &&
                 (!request->dry_run || done->outcome == BATCH_REPLAYED ||
                  json_set(out, "status", json_new_text(scope, "dry_run")));
    return built ? out : NULL;
}

static status run(invocation *call, error *err) {
    commit_target target;
    clickhouse_server server;
    const pairs *given = &call->options;
    export_request request = {.server = &server,
                              .timeout_ms = DEFAULT_TIMEOUT_MS,
                              .replace_partitions = pairs_bool(given, "replace-partitions", false),
                              .ahead_of_job = pairs_bool(given, "ahead-of-job", false),
                              .dry_run = pairs_bool(given, "dry-run", false)};
    TRY(commit_target_of(call, &target, err));
    TRY(option_duration(call, "timeout", &request.timeout_ms, err));
    TRY(batch_id_of(call, &target, &request.batch, err));
    TRY(read_select(call, &request.select, err));
    TRY(clickhouse_server_of(&call->client->settings, pairs_get(given, "clickhouse"), &server,
                             err));
    if (request.replace_partitions && !request.ahead_of_job)
        TRY(find_jobs(call, &target.table, &request, err));
    request.progress = target.options.progress;
    const char *note = NULL;
    bool is_new = false;
    if (!request.batch.id.text && !request.dry_run)
        TRY(take_id(call, &target.table, &request, &note, &is_new, err));
    status result = export_select(call->scope, call->client, &target.table, &request, err);
    progress_clear(&target.progress);
    if (result != OK && result != ERR_UNKNOWN && is_new)
        (void)os->remove(note);
    TRY(result);
    if (request.batch.outcome == BATCH_REPLAYED && request.batch.in_branch == ANCESTRY_LEFT)
        fprintf(stderr,
                "icefence: warning: this export had landed, but the branch has been rolled "
                "back since; to add its rows again, run it again %s\n",
                note ? "now" : "under a new batch id");
    else if (request.batch.outcome == BATCH_REPLAYED && note && !is_new)
        fprintf(stderr, "icefence: warning: an earlier run of this command landed but did not "
                        "finish, so this one added nothing; if the SELECT now gives other rows, "
                        "run it again\n");
    /* The exit status must tell the truth about the table, whatever became of the output. */
    if (print_object(call, result_to_json(call, &request), err) != OK)
        fprintf(stderr, "icefence: %s, but %s\n", batch_outcome_name(request.batch.outcome),
                err->message);
    if (note && os->remove(note) == 0)
        (void)file_sync_parent(note, err);
    return OK;
}

const command cmd_export = {
    .name = "export",
    .operands = "TABLE SELECT",
    .fewest_operands = 2,
    .most_operands = 2,
    .summary = "Commit the rows of a ClickHouse SELECT",
    .details = "The rows land in one snapshot, or not at all, split by the table's partitions.\n"
               "Columns are matched by name. For a SELECT of -, it is read from standard input.\n"
               "After a kill or a failure, run the same command on the same host: the rows land\n"
               "once. With a batch id, that holds on any host, and after a success too.",
    .options =
        (const command_option[]){
            {"replace-partitions", NULL, "empty each partition that gets rows, in the same commit"},
            {"ahead-of-job", NULL, "replace even with rows that an export job has not reached"},
            {"dry-run", NULL, "compute and check the files, but upload and commit nothing"},
            BATCH_ID_OPTIONS,
            {"clickhouse", "NAME", "the [clickhouse.NAME] section to use"},
            {"timeout", "DURATION", "the longest that one query may take (default 24h)"},
            {0}},
    .run = run,
};
