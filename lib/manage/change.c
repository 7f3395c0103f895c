/* These commits are small and race with writers that may commit many times a second, so a conflict
 * is retried after only a short wait. */
#include "manage/change.h"

#include <ctype.h>
#include <inttypes.h>

enum {
    LONGEST_CONFLICT_WAIT_MS = 50
};

change_report change_report_make(arena *scope) {
    buf empty = buf_make(scope, 64 * MIB);
    return (change_report){empty, empty, empty};
}

void change_report_clear(change_report *report) {
    *report = change_report_make(report->what.scope);
}

buf *change_clause(buf *text) {
    buf_text(text, text->size ? "; " : "");
    return text;
}

void change_undo_word(change_report *report, const char *word) {
    buf *out = &report->undo;
    if (!word) {
        out->failure = ERR_MEMORY;
        return;
    }
    bool plain = *word;
    for (const char *at = word; *at; at++)
        plain &= isalnum((unsigned char)*at) || strchr("-_.:@=/", *at);
    buf_text(out, plain ? " " : " '");
    for (const char *at = word; *at; at++) {
        buf_text(out, *at == '\'' ? "'\\'" : "");
        buf_char(out, *at);
    }
    buf_text(out, plain ? "" : "'");
}

void change_undo_option(change_report *report, const char *name, const char *value) {
    buf_format(&report->undo, " --%s", name);
    change_undo_word(report, value);
}

void change_undo_number(change_report *report, const char *name, int64_t number, const char *unit) {
    buf_format(&report->undo, " --%s %" PRId64 "%s", name, number, unit);
}

void change_undo_command(change_report *report, const char *command, const table_ref *table,
                         const char *ref) {
    table_ref named = {table->catalog, table->id, ref, ABSENT};
    buf_format(&report->undo, "icefence %s", command);
    change_undo_word(report, table_ref_text(report->undo.scope, &named));
}

status change_require_whole_table(const table_ref *table, const char *command, error *err) {
    if (table->ref || table->snapshot_id != ABSENT)
        return FAIL(err, ERR_INVALID, "%s is for a whole table; leave out the @ part", command);
    return OK;
}

status change_load(arena *scope, client *from, const table_ref *table, bool all_snapshots,
                   resolved_table *out, error *err) {
    table_ref whole = {table->catalog, table->id, NULL, ABSENT};
    return resolve_table(scope, from, &whole, &(resolve_options){.all_snapshots = all_snapshots},
                         out, err);
}

bool change_always_needs_history(void *context, const table_metadata *table) {
    (void)context;
    (void)table;
    return true;
}

status change_commit(arena *scope, client *from, const resolved_table *table,
                     const metadata_operation *operation, void *context, bool dry_run,
                     const table_metadata **after, error *err) {
    if (dry_run) {
        commit_request unsent = request_make(scope);
        TRY_IN(operation->build(context, table, &unsent, err), err, "%s", table->name);
        return OK;
    }
    metadata_commit commit = {.operation = operation,
                              .context = context,
                              .table = table,
                              .run = {.client = from,
                                      .catalog = table->catalog,
                                      .table = table->ref,
                                      .all_snapshots = operation->needs_history != NULL}};
    retry_policy *policy = &commit.run.machine.policy;
    commit.run.due = deadline_in(commit_retry_settings(table->catalog, table->metadata, policy));
    policy->max_conflict_wait_ms = LONGEST_CONFLICT_WAIT_MS;
    status result = metadata_commit_run(scope, &commit, err);
    if (after)
        *after = commit.after;
    if (result == OK)
        return OK;
    if (!commit.run.error_names_table)
        error_prefix(err, "%s", table->name);
    if (commit.run.machine.state != COMMIT_UNKNOWN)
        return result;
    error_advise(err, "the change may have been made; look at the table, or run this again");
    return err->code = ERR_UNKNOWN;
}
