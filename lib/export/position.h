/* How far an export job has got. The position is in the summary of each of its snapshots, so it
 * lands with the rows and goes back with them in a rollback. A table property repeats the latest,
 * for when that snapshot has expired. */
#ifndef ICEFENCE_EXPORT_POSITION_H
#define ICEFENCE_EXPORT_POSITION_H

#include "commit/snapshot_commit.h"

enum {
    POSITION_MOST_RANGES = 12
};

/* The rows whose cursor is above the range before, and at most `upto`. */
typedef struct {
    const char *upto; /* as ClickHouse prints it; a time is in UTC */
    int64_t rows;
} cursor_range;

typedef struct {
    const char *cursor; /* the column; NULL if nothing has been exported */
    const char *after;  /* where the first range starts, or NULL */
    cursor_range ranges[POSITION_MOST_RANGES + 1];
    size_t range_count;

    /* Of the commit that stored it; ABSENT if none did. */
    int64_t snapshot_id;
    int64_t sequence_number;
    int64_t first_sequence_number; /* of the writer's first commit, on any branch */
} export_position;

/* The greatest cursor that has been exported, or else `after`. */
const char *position_value(const export_position *position);

/* Appends a range. Older ones are merged, so that recent ones stay narrow. */
void position_advance(export_position *position, cursor_range range);

/* The position of `writer` at `head`, which may be NULL, in a table with all its snapshots. It is
 * ERR_FENCED if the history that would tell has expired, unless the latest position is that of
 * the snapshot `trusted_id`. */
status position_find(arena *scope, const table_metadata *table, const snapshot *head,
                     const char *writer, int64_t trusted_id, export_position *out, error *err);

/* For an operation's `plan`: stores `position` with the snapshot. */
status position_plan(const export_position *position, const char *writer, const commit_base *base,
                     commit_plan *plan, error *err);

/* For an expiry after which `kept` is the oldest snapshot of main: adds the properties to set. */
status positions_move_to(arena *scope, const table_metadata *table, const snapshot *kept,
                         pairs *properties, error *err);

#endif
