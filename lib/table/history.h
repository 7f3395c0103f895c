/* A table's retained snapshots, as `iceberg_history` reports them. */
#ifndef ICEFENCE_TABLE_HISTORY_H
#define ICEFENCE_TABLE_HISTORY_H

#include "table/resolve.h"

typedef struct {
    const snapshot *snapshot;
    const char *operation;   /* "" if the summary names none */
    text_list refs;          /* the branches and tags that point at it */
    bool is_ancestor;        /* it is the resolved snapshot, or one of its ancestors */
    int64_t added_records;   /* ABSENT if the summary has no counts at all */
    int64_t deleted_records; /* with files or by position; ABSENT too after an equality delete */
    int64_t total_records;   /* ABSENT where it is not exact */
} history_entry;

typedef struct {
    history_entry *entries; /* oldest first */
    size_t count;
} table_history;

/* Resolves `reference` with all its snapshots. */
status table_history_of(arena *scope, client *from, slice reference, const resolve_options *options,
                        table_history *out, error *err);

#endif
