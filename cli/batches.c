/* Turns options and operands into a batch, commits it through ingest/ingest.h and prints the
 * outcome. Relative paths are made absolute here, since the library takes only locations. */
#include "batches.h"

#include "base/file.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    PROGRESS_DELAY_US = 500 * 1000,
    PROGRESS_INTERVAL_US = 100 * 1000
};

void progress_show(progress_line *line, const char *format, ...) {
    if (line->next_us == 0 || os->monotonic_us() < line->next_us)
        return;
    va_list arguments;
    va_start(arguments, format);
    fputs("\r\033[K", stderr);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    *line = (progress_line){os->monotonic_us() + PROGRESS_INTERVAL_US, true};
}

void progress_clear(progress_line *line) {
    if (line->shown)
        fputs("\r\033[K", stderr);
    line->shown = false;
}

static void show_stage(void *line, const char *stage, size_t done, size_t total) {
    progress_show(line, "%s: %zu of %zu", stage, done, total);
}

commit_progress progress_on_terminal(progress_line *line) {
    if (!isatty(STDERR_FILENO))
        return (commit_progress){0};
    line->next_us = os->monotonic_us() + PROGRESS_DELAY_US;
    return (commit_progress){show_stage, line};
}

status commit_target_of(invocation *call, commit_target *out, error *err) {
    const pairs *given = &call->options;
    *out = (commit_target){.writer = pairs_get(given, "writer"),
                           .options = {.create = pairs_bool(given, "create", false),
                                       .own = pairs_bool(given, "own", false)}};
    int64_t version = 2;
    TRY(option_number(call, "epoch", 0, &out->epoch, err));
    TRY(option_number(call, "format-version", 2, &version, err));
    if (pairs_get(given, "epoch") && !out->writer)
        return USAGE_ERROR(call, err, "--epoch needs --writer");
    if (pairs_get(given, "format-version") && (!out->options.create || version > 3))
        return USAGE_ERROR(call, err, "--format-version is 2 or 3, and needs --create");
    out->options.format_version = (int32_t)version;
    out->options.progress = progress_on_terminal(&out->progress);
    return table_ref_parse(call->scope, slice_of(call->operands.items[0]), &out->table, err);
}

status batch_set_id(arena *scope, const commit_target *target, slice text, batch *to, error *err) {
    if (!target->writer)
        return batch_id_parse(scope, text, &to->id, err);
    int64_t number = 0;
    if (!slice_to_int64(slice_trim(text), &number) || number < 0)
        return FAIL(err, ERR_INVALID, "with --writer, each batch needs a number from 0 as its id");
    return batch_id_numbered(scope, target->writer, number, target->epoch, &to->id, err);
}

status batch_id_of(invocation *call, const commit_target *target, batch *to, error *err) {
    const char *id = pairs_get(&call->options, "batch-id");
    call->misused = true;
    TRY(batch_set_id(call->scope, target, slice_of(id), to, err));
    if (id && !to->id.text) /* most likely an unset shell variable */
        return FAIL(err, ERR_INVALID, "--batch-id is empty");
    call->misused = false;
    return OK;
}

bool is_plain_path(const char *name) {
    size_t scheme = strcspn(name, ":/");
    return !text_starts_with(name + scheme, ":/");
}

/* Locations may not hold "..", which only the file system can resolve. */
static status make_absolute(arena *scope, const char *name, const char **out, error *err) {
    size_t lead = 0;
    for (const char *at = name; (at = strstr(at, "../")); at++)
        if (at == name || at[-1] == '/')
            lead = (size_t)(at - name) + strlen("../");
    *out = name;
    if (lead == 0 && name[0] == '/')
        return OK;
    char folder[PATH_MAX];
    const char *start = lead ? slice_copy(scope, (slice){name, lead}) : ".";
    TRY_ALLOC(start, err);
    if (!realpath(start, folder))
        return file_check(-errno, "find", start, err);
    TRY_ALLOC(*out = text_format(scope, "%s/%s", folder, name + lead), err);
    return OK;
}

status batch_add_file(arena *scope, const char *name, batch *to, error *err) {
    if (!*name)
        return FAIL(err, ERR_INVALID, "a file name is empty");
    if (is_plain_path(name))
        TRY(make_absolute(scope, name, &name, err));
    TRY_ALLOC(text_list_add(scope, &to->files, name), err);
    return OK;
}

static bool add_rolled_back(arena *scope, const batch *done, json *out) {
    return done->outcome != BATCH_REPLAYED ||
           json_set(out, "rolled_back",
                    done->in_branch == ANCESTRY_UNKNOWN
                        ? json_new(scope, JSON_NULL)
                        : json_new_bool(scope, done->in_branch == ANCESTRY_LEFT));
}

json *batch_to_json(arena *scope, const batch *done) {
    json *out = json_new(scope, JSON_OBJECT);
    bool unknown = done->outcome == BATCH_FAILED && done->failure.code == ERR_UNKNOWN;
    const char *outcome = unknown ? "unknown" : batch_outcome_name(done->outcome);
    bool built = json_set(out, "status", json_new_text(scope, outcome)) &&
                 json_set(out, "batch_id",
                          done->id.text ? json_new_text(scope, done->id.text)
                                        : json_new(scope, JSON_NULL)) &&
                 json_set(out, "snapshot_id",
                          done->snapshot_id != ABSENT ? json_new_int(scope, done->snapshot_id)
                                                      : json_new(scope, JSON_NULL)) &&
                 json_set(out, "added_files", json_new_int(scope, done->file_count)) &&
                 json_set(out, "added_records", json_new_int(scope, done->row_count)) &&
                 add_rolled_back(scope, done, out) &&
                 (done->outcome != BATCH_FAILED ||
                  json_set(out, "error", json_new_text(scope, done->failure.message)));
    return built ? out : NULL;
}

json *undo_to_json(arena *scope, const char *table, int64_t parent_id) {
    if (parent_id == ABSENT)
        return json_new(scope, JSON_NULL);
    buf line = buf_make(scope, MIB);
    bool is_plain = !table[strspn(
        table, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.:@-")];
    buf_text(&line, is_plain ? "icefence rollback " : "icefence rollback '");
    for (const char *at = table; *at; at++)
        buf_slice(&line, *at == '\'' ? slice_of("'\\''") : (slice){at, 1});
    buf_format(&line, "%s --to %" PRId64, is_plain ? "" : "'", parent_id);
    return line.failure == OK ? json_new_text(scope, line.data) : NULL;
}

json *overwrite_to_json(const invocation *call, const batch *done,
                        const partition_overwrite *overwrite) {
    arena *scope = call->scope;
    const removal_report *removed = &overwrite->report;
    bool landed = done->outcome == BATCH_COMMITTED && !overwrite->dry_run;
    json *out = batch_to_json(scope, done);
    bool built = (landed || done->outcome != BATCH_COMMITTED ||
                  json_set(out, "status", json_new_text(scope, "dry_run"))) &&
                 json_set(out, "replaced_partitions", json_new_int(scope, overwrite->partitions)) &&
                 json_set(out, "removed_files", json_new_int(scope, removed->data_files)) &&
                 json_set(out, "removed_records", json_new_int(scope, removed->records)) &&
                 json_set(out, "undo",
                          undo_to_json(scope, call->operands.items[0],
                                       landed ? removed->parent_id : ABSENT));
    return built ? out : NULL;
}

status commit_operands(invocation *call, bool upload, error *err) {
    commit_target target;
    batch one = {.upload = upload};
    TRY(commit_target_of(call, &target, err));
    partition_overwrite overwrite = {.dry_run = pairs_bool(&call->options, "dry-run", false)};
    if (pairs_bool(&call->options, "replace-partitions", false))
        target.options.overwrite = &overwrite;
    if (overwrite.dry_run && (!target.options.overwrite || target.options.create))
        return USAGE_ERROR(call, err, "--dry-run needs --replace-partitions, and no --create");
    TRY(batch_id_of(call, &target, &one, err));
    for (size_t i = 1; i < call->operands.count; i++)
        TRY(batch_add_file(call->scope, call->operands.items[i], &one, err));
    status result = commit_batch(call->client, &target.table, &target.options, &one, err);
    progress_clear(&target.progress);
    TRY(result);
    if (*one.warning)
        fprintf(stderr, "icefence: warning: %s\n", one.warning);
    /* The exit status must tell the truth about the table, whatever became of the output. */
    json *report = target.options.overwrite ? overwrite_to_json(call, &one, &overwrite)
                                            : batch_to_json(call->scope, &one);
    if (print_object(call, report, err) != OK)
        fprintf(stderr, "icefence: %s, but %s\n", batch_outcome_name(one.outcome), err->message);
    return OK;
}
