/* The cursor of an append job, kept in ClickHouse and moved by compare-and-swap.
 *
 * A job advances in numbered steps. An attempt at a step copies rows into a table of its own, its
 * stage. It commits by moving the cursor, and is published by moving the rows into the target.
 *
 * In the work database, with P derived from the target's name:
 *   P                    says which attempt 0 is the real one
 *   P_cursor_N_ATTEMPT   an empty table whose name is the state: step N was won by ATTEMPT
 *   P_step_N_ATTEMPT     the rows of an attempt at step N; its comment is the cursor after it
 *   P_trash_N_ATTEMPT    exists until a step that clears the target has done so
 *   P_offer_N_ATTEMPT    the attempt is complete, but its commit failed or got no answer
 *   P_reset_N_ATTEMPT    the same, for a step that clears the target */
#ifndef ICEFENCE_FOLLOW_LEDGER_H
#define ICEFENCE_FOLLOW_LEDGER_H

#include "follow/cursor.h"
#include "follow/job.h"

/* Tells which step a row of the target came from. It is text, since a SummingMergeTree would add
 * numbers up to that of a step which has not arrived. */
#define STEP_COLUMN "_icefence_step"
#define STEP_COLUMN_DEFINITION STEP_COLUMN " LowCardinality(String) MATERIALIZED ''"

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

/* Call it after ledger_open. */
status target_describe(arena *scope, const follow_job *job, target_table *out, error *err);

/* Finishes the current step, whoever committed it and however far they got. */
status ledger_publish(const ledger *book, const target_table *target, error *err);

typedef struct {
    cursor after;
    bool clears;
    const char *columns; /* the list for an INSERT, without STEP_COLUMN */
    const char *select;  /* NULL for a step without rows */
    int64_t row_count;   /* what the stage must hold, or ABSENT */
} ledger_step;

/* Stages, commits and publishes the next step; the current one must be published, unless the next
 * `clears`. It fails if another follower commits first. `book` is out of date afterwards. */
status ledger_advance(const ledger *book, const ledger_step *step, int64_t *rows, error *err);

/* Sends the commit of `book->offer` again, and leaves publishing to the next reader. */
status ledger_commit_offer(const ledger *book, error *err);

#endif
