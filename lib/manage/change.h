/* What create, alter, ref, rollback and publish share: a report of what changed and how to undo it,
 * and the running of a commit that changes only metadata. */
#ifndef ICEFENCE_MANAGE_CHANGE_H
#define ICEFENCE_MANAGE_CHANGE_H

#include "commit/metadata_commit.h"

/* Start with change_report_make. Each text may stay empty. */
typedef struct {
    buf what;    /* clauses for people; empty if there was nothing to do */
    buf undo;    /* a shell command */
    buf warning; /* what cannot be undone, or no longer works */
} change_report;

change_report change_report_make(arena *scope);

/* Empties it, for another attempt. */
void change_report_clear(change_report *report);

/* Starts another clause of `what` or `warning`, and gives that buffer back. */
buf *change_clause(buf *text);

/* Appends a word to `undo`, quoted for a shell. NULL counts as a failed allocation. */
void change_undo_word(change_report *report, const char *word);

/* The same for --NAME and its value. */
void change_undo_option(change_report *report, const char *name, const char *value);
void change_undo_number(change_report *report, const char *name, int64_t number, const char *unit);

/* Starts `undo` with a command on a table, or with `ref` on that branch or tag of it. */
void change_undo_command(change_report *report, const char *command, const table_ref *table,
                         const char *ref);

/* Refuses a reference with an @ part. */
status change_require_whole_table(const table_ref *table, const char *command, error *err);

/* Resolves the table itself, whatever follows its @. */
status change_load(arena *scope, client *from, const table_ref *table, bool all_snapshots,
                   resolved_table *out, error *err);

/* For an operation's `needs_history`. */
bool change_always_needs_history(void *context, const table_metadata *table);

/* Commits on `table`, which comes from change_load. A dry run only builds the request. Errors start
 * with the table's name. `*after`, which may be NULL, gets a state that shows the change, if any.
 */
status change_commit(arena *scope, client *from, const resolved_table *table,
                     const metadata_operation *operation, void *context, bool dry_run,
                     const table_metadata **after, error *err);

#endif
