/* The cursor of an append or mirror job, kept in ClickHouse and moved by compare-and-swap.
 *
 * A job advances in numbered steps. An attempt at a step copies rows into a table of its own, its
 * stage. It commits by moving the cursor, and is published by moving the rows into the target.
 * Or it builds a whole new target, its copy, and is published by a swap (swap.c).
 *
 * In the work database, with P derived from the target's name:
 *   P                    says which attempt 0 is the real one
 *   P_cursor_N_ATTEMPT   an empty table whose name is the state: step N was won by ATTEMPT
 *   P_step_N_ATTEMPT     the rows of an attempt at step N; its comment is the cursor after it
 *   P_copy_N_ATTEMPT     its copy, if it has one; after the swap, the old target
 *   P_trash_N_ATTEMPT    from version 0.1: exists until a step has cleared the target
 *   P_offer_N_ATTEMPT    the attempt is complete, but its commit failed or got no answer
 *   P_reset_N_ATTEMPT    the same, for a step that orders a reload
 * A builder may add others, whose names end alike. */
#ifndef ICEFENCE_FOLLOW_LEDGER_H
#define ICEFENCE_FOLLOW_LEDGER_H

#include "follow/cursor.h"
#include "follow/job.h"

/* Tells which step a row of the target came from. It is text, since a SummingMergeTree would add
 * numbers up to that of a step which has not arrived. */
#define STEP_COLUMN "_icefence_step"
#define STEP_COLUMN_DEFINITION STEP_COLUMN " LowCardinality(String) MATERIALIZED ''"

#define REBUILD_ADVICE "run 'icefence follow --rebuild %s' to load the target anew"

typedef struct {
    int64_t step;
    char id[17];
} attempt_id;

typedef struct {
    const follow_job *job;
    const char *database;
    const char *prefix;
    attempt_id current;
    cursor position;   /* zeroed at step 0 */
    bool must_clear;   /* the current step's trash table still exists */
    const char *copy;  /* the current step's, until it is swapped in; or NULL */
    attempt_id offer;  /* at the next step, to commit instead of a new attempt; step 0 for none */
    text_list garbage; /* tables that can never be published any more */
} ledger;

/* What ClickHouse says of the target. */
typedef struct {
    const char *uuid; /* NULL if it does not exist */
    const char *engine;
    bool has_rows;
    bool keeps_rows;  /* neither its engine nor a TTL removes any, so a stage can be counted */
    text_list guards; /* constraints that attempts at an ALTER have left on it */
} target_table;

/* Reads the ledger, starting one if there is none. */
status ledger_open(arena *scope, const follow_job *job, ledger *out, error *err);

/* The database and name of each work table that stores rows. It starts no ledger. */
status ledger_list_filled(arena *scope, const follow_job *job, clickhouse_result *out, error *err);

/* Call it after ledger_open. */
status target_describe(arena *scope, const follow_job *job, target_table *out, error *err);

/* The target's columns, or those of a work table, and their types. */
status table_columns(arena *scope, const follow_job *job, const sql_table *table, pairs *out,
                     error *err);

/* Swaps in the current step's copy if that is still to do, and then describes the target anew. */
status ledger_resume_swap(arena *scope, const ledger *book, target_table *target, error *err);

/* Drops the garbage. */
status ledger_sweep(const ledger *book, error *err);

/* Sweeps, and finishes the current step, whoever committed it and however far they got. */
status ledger_publish(const ledger *book, const target_table *target, error *err);

typedef struct {
    cursor after;
    const char *columns; /* the list for an INSERT, without STEP_COLUMN */
    const char *select;  /* NULL for a step without rows */
    int64_t row_count;   /* what the stage must hold, or ABSENT */
    /* In place of a `select`: creates the table `copy`, and may complete `after`. */
    status (*build)(void *context, const sql_table *copy, attempt_id ours, cursor *after,
                    error *err);
    void *context;
} ledger_step;

/* Stages, commits and publishes the next step; the current one must be published, unless the next
 * `must_reload`. It fails if another follower commits first. `book` is out of date afterwards. */
status ledger_advance(arena *scope, const ledger *book, ledger_step *step, int64_t *rows,
                      error *err);

/* Sends the commit of `book->offer` again, and leaves publishing to the next reader. */
status ledger_commit_offer(const ledger *book, error *err);

/* For builders. A work table is dropped with its attempt; only a mirror's spare outlives that.
 * A unique table belongs to the current step, under a name that no other follower uses. */
sql_table ledger_table(arena *scope, const ledger *book, const char *role, attempt_id of);
sql_table ledger_unique_table(arena *scope, const ledger *book, const char *role);
status ledger_drop(const follow_job *job, const sql_table *table, error *err);

/* Runs a statement that reads files into a table, with the settings that keep it from losing rows.
 */
status ledger_load(const follow_job *job, const char *sql, error *err);

/* Adds the rows of a step to `table`, which is like an append job's target. */
status ledger_fill(const follow_job *job, const ledger_step *step, const sql_table *table,
                   int64_t number, error *err);

/* Fails unless `rows` is the `expected` number, or that is ABSENT. The second counts them first. */
status ledger_check_rows(const follow_job *job, int64_t rows, int64_t expected, error *err);
status ledger_count(const follow_job *job, const sql_table *table, int64_t expected, int64_t *rows,
                    error *err);

#endif
