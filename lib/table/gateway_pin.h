/* A pin is what a URL of the gateway names: one snapshot of one table, read with one schema and one
 * name mapping. The URL is http://ADDRESS/BUCKET/FOLDER/. The folder spells out the pin and the
 * bucket is its MAC, so any gateway with the same key can check and serve it. ClickHouse asks for
 * data files without the folder, which is why the bucket alone must tell pins apart. */
#ifndef ICEFENCE_TABLE_GATEWAY_PIN_H
#define ICEFENCE_TABLE_GATEWAY_PIN_H

#include "iceberg/name_mapping.h"
#include "table/fingerprint.h"
#include "table/resolve.h"

/* Two kinds of file are shown under a made-up path, whose parts plan/changes_gateway.c reads back.
 * Both end with the real bucket and key. Those of a pin with `after` are in
 * APPENDED_FOLDER/SNAPSHOT-ID/SEQUENCE-NUMBER/, and those outside the shown location are in
 * ELSEWHERE_FOLDER/FINGERPRINT/. */
#define APPENDED_FOLDER "_appended"
#define ELSEWHERE_FOLDER "elsewhere"

/* In a pin's folder, each file of the snapshot is also at BY_PATH_FOLDER/PATH-IN-HEX. */
#define BY_PATH_FOLDER "_by_path"

typedef struct {
    const char *table; /* catalog:namespace.table */
    fingerprint uuid;
    int64_t snapshot_id; /* or ABSENT */
    /* ABSENT for all the snapshot's rows. Otherwise an ancestor of it, and the pin has only the
     * files that appends have added since. */
    int64_t after;
    int32_t schema_id;
    fingerprint mapping;
    const char *folder;
    fingerprint bucket;
} pin;

status pin_make(arena *scope, const char *secret, const resolved_table *table, int64_t after,
                pin *out, error *err);

/* NULL if memory runs out. */
const char *pin_url(arena *scope, const char *address, const pin *of);

/* The key, in the pin's bucket, of the file that has this path in the manifests. Or NULL. */
const char *pin_key_of_path(arena *scope, const pin *of, const char *path);

/* ERR_DENIED unless `bucket` is the MAC of `folder`. The result does not borrow from them. */
status pin_parse(arena *scope, const char *secret, slice bucket, slice folder, pin *out,
                 error *err);

/* ERR_NOT_FOUND if `table` is another table of the same name. */
status pin_check_table(const pin *of, const table_metadata *table, error *err);

/* ERR_NOT_FOUND if `table` no longer has the pin's schema or name mapping. */
status pin_check_columns(const pin *of, const table_metadata *table, error *err);

#endif
