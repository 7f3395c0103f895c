/* Takes the head's fields from the resolved table and its snapshot's summary, without I/O. */
#include "table/head.h"

#include <inttypes.h>

status table_head_of(const resolved_table *table, table_head *out, error *err) {
    *out = (table_head){.metadata_location = table->reply->metadata_location,
                        .table_uuid = table->metadata->uuid,
                        .ref = table->ref_name,
                        .verified = verification_name(table->verified),
                        .format_version = table->metadata->format_version};
    const snapshot *head = table->snapshot;
    if (!head)
        return OK;
    SCRATCH(scope);
    pairs summary;
    TRY_IN(snapshot_summary(&scope, head, &summary, err), err, "%s", table->name);
    out->has_snapshot = true;
    out->snapshot_id = head->id;
    out->sequence_number = head->sequence_number;
    out->committed_at_ms = head->timestamp_ms;
    out->total_records = summary_exact_records(&summary);
    return OK;
}

status require_head(const resolved_table *table, int64_t snapshot_id, error *err) {
    if (table->ref.snapshot_id != ABSENT)
        return FAIL(err, ERR_INVALID, "%s: a snapshot id has no head; name a branch or a tag",
                    table->name);
    if (!table->snapshot)
        return FAIL(err, ERR_CONFLICT,
                    "%s: snapshot %" PRId64 " is not the head of '%s': the table is empty",
                    table->name, snapshot_id, table->ref_name);
    if (table->snapshot->id != snapshot_id)
        return FAIL(err, ERR_CONFLICT,
                    "%s: snapshot %" PRId64 " is not the head of '%s', which is at %" PRId64
                    "; look the head up again",
                    table->name, snapshot_id, table->ref_name, table->snapshot->id);
    return OK;
}
