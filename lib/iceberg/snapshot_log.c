/* The log is long on a busy table and few calls need it, so it is parsed on demand. Expiry drops an
 * entry together with all before it, so what is left has no gaps. */
#include "iceberg/snapshot_log.h"

#include "base/clock.h"
#include "iceberg/value_text.h"

#include <ctype.h>

status snapshot_log_read(arena *scope, const table_metadata *table, snapshot_log *out, error *err) {
    const json *entries = NULL;
    *out = (snapshot_log){0};
    TRY(json_expand(scope, json_get(table->source, "snapshot-log"), &entries, err));
    JSON_EACH (node, entries) {
        snapshot_log_entry *entry = VECTOR_PUSH(scope, out);
        TRY_ALLOC(entry, err);
        TRY(json_get_int64(node, "timestamp-ms", JSON_REQUIRED, &entry->since_ms, err));
        TRY(json_get_int64(node, "snapshot-id", JSON_REQUIRED, &entry->snapshot_id, err));
    }
    return OK;
}

bool snapshot_time_parse(const char *text, int64_t *epoch_ms) {
    const char *clock = text && isdigit((unsigned char)*text) ? strchr(text, ':') : NULL;
    if (!clock || !strpbrk(clock, "Z+-"))
        return false;
    SCRATCH(work);
    error ignored;
    scalar micros;
    if (scalar_from_text(&work, &(data_type){.kind = TYPE_TIMESTAMPTZ}, slice_of(text), &micros,
                         &ignored) != OK)
        return false;
    *epoch_ms = micros.integer / 1000;
    return true;
}

status snapshot_log_find(const table_metadata *table, int64_t at_ms, int64_t *snapshot_id,
                         error *err) {
    SCRATCH(work);
    snapshot_log log;
    TRY_IN(snapshot_log_read(&work, table, &log, err), err, "the snapshot log");
    for (size_t i = log.count; i-- > 0;) {
        *snapshot_id = log.items[i].snapshot_id;
        if (log.items[i].since_ms <= at_ms && *snapshot_id != ABSENT)
            return OK;
    }
    if (log.count == 0)
        return FAIL(err, ERR_INVALID,
                    "the table's snapshot log is empty, so it cannot be read as of a time");
    return FAIL(err, ERR_INVALID,
                "the table's history goes back only to %s; name a later time, or a tag",
                time_to_iso(log.items[0].since_ms).text);
}
