/* Finds the manifests behind an incremental read. It reads one manifest list for each append in the
 * range, and no manifest that an earlier snapshot wrote. */
#ifndef ICEFENCE_GATEWAY_DERIVE_APPENDED_H
#define ICEFENCE_GATEWAY_DERIVE_APPENDED_H

#include "table/manifest_io.h"

/* The data manifests that appends wrote after the snapshot `after`, up to and with `last`. */
status appended_manifests(arena *scope, const storage *store, const table_metadata *table,
                          const snapshot *last, int64_t after, manifest_list *out, error *err);

#endif
