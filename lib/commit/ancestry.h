/* Follows a branch's history back through the parents of its snapshots. It reads only table
 * metadata, which must have all its snapshots. */
#ifndef ICEFENCE_COMMIT_ANCESTRY_H
#define ICEFENCE_COMMIT_ANCESTRY_H

#include "iceberg/metadata.h"

/* NULL if there is none, or it has expired. A parent that is not older than its child counts as
 * none, so a walk always ends. */
const snapshot *snapshot_parent(const table_metadata *table, const snapshot *child);

/* Whether `ancestor` is `head`, or is reached from it through parents that have not expired. */
bool snapshot_descends(const table_metadata *table, const snapshot *head, const snapshot *ancestor);

/* Whether a snapshot whose parent is not in the table, and whose summary this is, never had one. */
bool snapshot_starts_history(const snapshot *oldest, const pairs *summary);

/* The summary key under which `publish` lists the snapshots whose files it has added again. Its
 * value is "v1 ID ID ...". */
#define REPLAYED_SNAPSHOTS_KEY "icefence.replayed-snapshots"

typedef VECTOR(int64_t) snapshot_ids;

/* Appends the snapshots that the one with this summary was cherry-picked or replayed from. */
status summary_sources(arena *scope, const pairs *summary, snapshot_ids *out, error *err);

typedef enum {
    ANCESTRY_UNKNOWN, /* the snapshots that would tell have expired */
    ANCESTRY_HELD,    /* it is the head or an ancestor, or one of those was cherry-picked from it */
    ANCESTRY_LEFT,    /* the branch was rolled back or replaced, and does not descend from it */
} ancestry;

/* Whether `head`, which may be NULL, descends from the snapshot `id`. That may have expired; its
 * `sequence_number` is ABSENT if it is not known. */
status ancestry_of(const table_metadata *table, const snapshot *head, int64_t id,
                   int64_t sequence_number, ancestry *out, error *err);

#endif
