/* A table's head is the snapshot that its branch or tag points to. This gives what `iceberg_head`
 * reports of it, and checks it against the head that a caller expects. */
#ifndef ICEFENCE_TABLE_HEAD_H
#define ICEFENCE_TABLE_HEAD_H

#include "table/resolve.h"

typedef struct {
    const char *metadata_location; /* as the catalog spells it */
    const char *table_uuid;
    const char *ref;
    const char *verified;
    int32_t format_version;
    bool has_snapshot; /* the next three are 0 without one */
    int64_t snapshot_id;
    int64_t sequence_number;
    int64_t committed_at_ms;
    int64_t total_records; /* ABSENT where it is not exact */
} table_head;

status table_head_of(const resolved_table *table, table_head *out, error *err);

/* Fails with ERR_CONFLICT unless the table's ref is at `snapshot_id`. */
status require_head(const resolved_table *table, int64_t snapshot_id, error *err);

#endif
