/* Checks a catalog's reply before it is believed: first against itself, and then against the files
 * in storage. How far that went is the `verified` of iceberg_head. */
#ifndef ICEFENCE_TABLE_VERIFY_H
#define ICEFENCE_TABLE_VERIFY_H

#include "table/mark.h"
#include "table/resolve.h"

/* Whether a reply agrees with itself. Fails with ERR_MALFORMED. */
status verify_consistency(const table_metadata *table, error *err);

/* Identifies what verify_storage would check. */
fingerprint verification_subject(const resolved_table *table);

/* Whether storage agrees with the reply. A missing file is ERR_NOT_FOUND. */
status verify_storage(const resolved_table *table, const mark *seen, storage_verdict *verdict,
                      error *err);

/* Reads a metadata file that a lookup only checked to exist, and records the outcome in `table`. */
status verify_large_file(resolved_table *table, error *err);

#endif
