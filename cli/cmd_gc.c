/* `icefence gc`: runs one pass of orphan collection (upkeep/gc.h). It prints each orphan with its
 * state, each file that is kept until the user acts, and the totals. */
#include "command.h"
#include "duration.h"
#include "iceberg/metadata.h"
#include "upkeep/gc.h"

#include <stdio.h>

static const char *const state_names[] = {
    [ORPHAN_WAITING] = "waiting", [ORPHAN_DUE] = "due", [ORPHAN_DELETED] = "deleted"};

static const char *const reason_names[] = {[KEPT_NOT_OWNED] = "not-owned",
                                           [KEPT_SAME_NAME] = "same-name",
                                           [KEPT_OTHER_TABLE] = "other-table",
                                           [KEPT_POSSIBLE_COPY] = "possible-copy"};

static json *kept_to_json(arena *scope, const kept_file *file) {
    json *out = json_new(scope, JSON_OBJECT);
    bool built = json_set(out, "path", json_new_text(scope, file->uri)) &&
                 json_set(out, "reason", json_new_text(scope, reason_names[file->reason]));
    return built ? out : NULL;
}

static json *orphan_to_json(arena *scope, const orphan *file) {
    json *out = json_new(scope, JSON_OBJECT);
    const char *found_at = text_copy(scope, time_to_iso(file->found_ms).text);
    bool built = json_set(out, "path", json_new_text(scope, file->uri)) &&
                 json_set(out, "state", json_new_text(scope, state_names[file->state])) &&
                 json_set(out, "bytes", json_new_int(scope, file->size)) &&
                 json_set(out, "found_at", json_new_text(scope, found_at));
    return built ? out : NULL;
}

static json *totals_to_json(arena *scope, const gc_report *report, bool dry_run) {
    int64_t counts[COUNT_OF(state_names)] = {0}, bytes = 0;
    for (size_t i = 0; i < report->orphans.count; i++) {
        counts[report->orphans.items[i].state]++;
        bytes += report->orphans.items[i].size;
    }
    json *out = json_new(scope, JSON_OBJECT);
    bool built = json_set(out, "dry_run", json_new_bool(scope, dry_run)) &&
                 json_set(out, "grace_ms", json_new_int(scope, report->grace_ms)) &&
                 json_set(out, "listed", json_new_int(scope, (int64_t)report->files_listed)) &&
                 json_set(out, "spared", json_new_int(scope, (int64_t)report->files_spared));
    for (size_t state = 0; state < COUNT_OF(state_names); state++)
        built = built && json_set(out, state_names[state], json_new_int(scope, counts[state]));
    return built && json_set(out, "orphan_bytes", json_new_int(scope, bytes)) ? out : NULL;
}

static status print_file(const char *state, const char *uri, const char *reason, error *err) {
    SCRATCH(scope);
    buf line = buf_make(&scope, 8 * LOCATION_MOST_BYTES);
    buf_format(&line, "%-8s ", state);
    for (const char *at = uri; *at; at++)
        buf_char(&line, (char)((unsigned char)*at < ' ' ? '?' : *at));
    if (reason)
        buf_format(&line, " (%s)", reason);
    const char *text = NULL;
    TRY(buf_finish(&line, "the output", &text, err));
    return print_line(text, err);
}

static status print_report(const invocation *call, const gc_report *report, bool dry_run,
                           error *err) {
    for (size_t i = 0; i < report->folders_skipped.count; i++)
        fprintf(stderr,
                "icefence: skipped %s, which is outside the table's folder; see "
                "gc.outside-folders\n",
                report->folders_skipped.items[i]);
    if (report->staging_unlisted.code != OK)
        fprintf(stderr, "icefence: cannot list the staging prefix: %s\n",
                report->staging_unlisted.message);
    json *out = totals_to_json(call->scope, report, dry_run);
    json *orphans = json_new(call->scope, JSON_ARRAY);
    TRY_ALLOC(!call->json || json_set(out, "orphans", orphans), err);
    for (size_t i = 0; i < report->orphans.count; i++) {
        if (call->json)
            TRY_ALLOC(json_push(orphans, orphan_to_json(call->scope, &report->orphans.items[i])),
                      err);
        else
            TRY(print_file(state_names[report->orphans.items[i].state],
                           report->orphans.items[i].uri, NULL, err));
    }
    json *kept = json_new(call->scope, JSON_ARRAY);
    TRY_ALLOC(!call->json || json_set(out, "kept", kept), err);
    for (size_t i = 0; i < report->kept.count; i++) {
        const kept_file *file = &report->kept.items[i];
        if (call->json)
            TRY_ALLOC(json_push(kept, kept_to_json(call->scope, file)), err);
        else
            TRY(print_file("kept", file->uri, reason_names[file->reason], err));
    }
    return print_object(call, out, err);
}

static bool deleted_any(const gc_report *report) {
    for (size_t i = 0; i < report->orphans.count; i++)
        if (report->orphans.items[i].state == ORPHAN_DELETED)
            return true;
    return false;
}

static status run(invocation *call, error *err) {
    gc_options options = {.delete_files = pairs_bool(&call->options, "delete", false),
                          .grace_ms = ABSENT,
                          .may_have_copies = !pairs_bool(&call->options, "no-copies", false),
                          .allow_short_grace =
                              pairs_bool(&call->options, "allow-short-grace", false)};
    TRY(option_duration(call, "grace", &options.grace_ms, err));
    table_ref table;
    TRY(table_ref_parse(call->scope, slice_of(call->operands.items[0]), &table, err));
    gc_report report;
    status result = gc_table(call->scope, call->client, &table, &options, &report, err);
    if (result == OK || deleted_any(&report))
        TRY(print_report(call, &report, !options.delete_files, err));
    return result;
}

const command cmd_gc = {
    .name = "gc",
    .operands = "TABLE",
    .fewest_operands = 1,
    .most_operands = 1,
    .summary = "Find files in a table's folders that no snapshot holds",
    .details = "Each run records the orphans that it finds. An orphan is due once two runs, a\n"
               "grace period apart, have found it. Nothing is deleted without --delete.",
    .options =
        (const command_option[]){
            {"delete", NULL, "delete the orphans that are due"},
            {"grace", "TIME", "the grace period, such as 12h (default 3d)"},
            {"allow-short-grace", NULL, "accept under an hour; safe only while nothing writes"},
            {"no-copies", NULL, "no other catalog has this table, so collect failed commits too"},
            {0},
        },
    .run = run,
};
