/* A catalog's reply to a load, create or commit, and the storage access that goes with it. */
#ifndef ICEFENCE_REST_TABLE_REPLY_H
#define ICEFENCE_REST_TABLE_REPLY_H

#include "iceberg/metadata.h"
#include "rest/catalog.h"
#include "storage/storage.h"

typedef struct {
    const char *metadata_location; /* NULL for a staged create */
    table_metadata metadata;
    location table_folder;
    storage store; /* with the allowed locations and any vended keys, and no deadline yet */
    /* The store as ClickHouse should address it. Never chosen by the reply, since ClickHouse sends
     * its own keys there; if none can be trusted, `engine_refusal` says why. */
    object_store engine_store;
    const char *engine_refusal;
    int64_t keys_stale_at_ms; /* wall time at which vended keys need renewing, or INT64_MAX */
} table_reply;

/* `body` must be padded like a buf's contents, and outlive the result. */
status table_reply_parse(arena *scope, catalog *from, slice body, deadline due, table_reply *out,
                         error *err);

#endif
