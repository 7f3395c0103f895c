/* The snapshot log says since when each snapshot was the head of main. It answers TABLE@TIME. */
#ifndef ICEFENCE_ICEBERG_SNAPSHOT_LOG_H
#define ICEFENCE_ICEBERG_SNAPSHOT_LOG_H

#include "iceberg/metadata.h"

typedef struct {
    int64_t since_ms;
    int64_t snapshot_id;
} snapshot_log_entry;

typedef VECTOR(snapshot_log_entry) snapshot_log;

/* Oldest first. */
status snapshot_log_read(arena *scope, const table_metadata *table, snapshot_log *out, error *err);

/* Whether `text`, which may be NULL, is an ISO 8601 time with Z or an offset. Without one, the same
 * text would mean different moments to ClickHouse's sessions and to us. */
bool snapshot_time_parse(const char *text, int64_t *epoch_ms);

/* The head of main at that time. ERR_INVALID if the log does not go back so far. */
status snapshot_log_find(const table_metadata *table, int64_t at_ms, int64_t *snapshot_id,
                         error *err);

#endif
