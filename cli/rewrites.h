/* What `compact`, `delete` and `leftovers` share: their options, and the report of a rewrite. */
#ifndef ICEFENCE_CLI_REWRITES_H
#define ICEFENCE_CLI_REWRITES_H

#include "batches.h"
#include "upkeep/rewriter.h"

// clang-format off
#define SERVER_OPTIONS                                                                             \
    {"server", "NAME", "the [clickhouse.NAME] that reads the rows"},                               \
    {"timeout", "TIME", "of each query (default 1h)"}

#define REWRITE_OPTIONS                                                                            \
    {"dry-run", NULL, "count what would change, and change nothing"},                              \
    {"accept-null-loss", NULL, "let NULL lists, maps and structs become empty ones"},              \
    SERVER_OPTIONS
// clang-format on

/* It points into itself, so it cannot be copied. */
typedef struct {
    table_ref table;
    rewrite_options options;
    clickhouse_server server;
    progress_line progress;
} rewrite_target;

/* Reads the first operand, --where and REWRITE_OPTIONS. */
status rewrite_target_of(invocation *call, bool needs_filter, rewrite_target *out, error *err);

/* Null for ABSENT. */
json *count_to_json(arena *scope, int64_t count);

/* Prints what changed, and how to undo it. */
status print_rewrite(const invocation *call, const rewrite_target *target,
                     const rewrite_report *report, bool with_deleted_rows, error *err);

#endif
