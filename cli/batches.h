/* What `register` and `ingest` share: their options, making a batch from the command line, the
 * progress line, and the result as JSON. */
#ifndef ICEFENCE_CLI_BATCHES_H
#define ICEFENCE_CLI_BATCHES_H

#include "command.h"
#include "ingest/ingest.h"

// clang-format off
#define BATCH_ID_OPTIONS                                                                           \
    {"batch-id", "ID", "commit at most once under this id; with --writer, a rising number"},       \
    {"writer", "NAME", "remember this writer's highest batch number for ever"},                    \
    {"epoch", "N", "with --writer: refuse its earlier epochs from now on"}
#define COMMIT_OPTIONS                                                                             \
    BATCH_ID_OPTIONS,                                                                              \
    {"create", NULL, "create a missing table, with the schema of the files"},                      \
    {"format-version", "N", "of a created table: 2 (the default) or 3"},                           \
    {"own", NULL, "delete registered files if the catalog refuses the commit"}
// clang-format on

/* One line on a terminal's stderr, which appears once the work has taken a moment. */
typedef struct {
    int64_t next_us;
    bool shown;
} progress_line;

void progress_show(progress_line *line, const char *format, ...) PRINTF_LIKE(2, 3);
void progress_clear(progress_line *line);

/* Reports to `line`, which starts as all zeroes, if standard error is a terminal. */
commit_progress progress_on_terminal(progress_line *line);

/* The table, which is the first operand, and COMMIT_OPTIONS. */
typedef struct {
    table_ref table;
    commit_options options;
    const char *writer; /* or NULL */
    int64_t epoch;
    progress_line progress;
} commit_target;

status commit_target_of(invocation *call, commit_target *out, error *err);

/* `text` is a number if the target has a writer. */
status batch_set_id(arena *scope, const commit_target *target, slice text, batch *to, error *err);

/* The same from --batch-id. */
status batch_id_of(invocation *call, const commit_target *target, batch *to, error *err);

/* Adds a file, resolving a relative path. */
status batch_add_file(arena *scope, const char *name, batch *to, error *err);

/* Whether a name is a plain path rather than a URI. */
bool is_plain_path(const char *name);

/* Commits the other operands as one batch, and prints the result. */
status commit_operands(invocation *call, bool upload, error *err);

/* NULL when memory runs out. */
json *batch_to_json(arena *scope, const batch *done);
json *overwrite_to_json(const invocation *call, const batch *done,
                        const partition_overwrite *overwrite);

/* The command that takes `table` back to a snapshot, or null for ABSENT. */
json *undo_to_json(arena *scope, const char *table, int64_t parent_id);

#endif
