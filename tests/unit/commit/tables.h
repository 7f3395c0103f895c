/* Table metadata for the tests of committing. */
#ifndef ICEFENCE_TESTS_WRITE_TABLES_H
#define ICEFENCE_TESTS_WRITE_TABLES_H

#include "iceberg/metadata.h"

/* A v3 table with uuid "u" and one long column. `members`, written with ' for ", are added to it
 * and must include last-sequence-number. Summaries stay unparsed, as in a catalog's reply. */
const table_metadata *metadata_with(const char *members, ...) PRINTF_LIKE(1, 2);

#define SNAPSHOT_WITH(id, parent, number, more)                                                    \
    "{'snapshot-id':" #id ",'parent-snapshot-id':" #parent ",'sequence-number':" #number           \
    ",'timestamp-ms':1000,'manifest-list':'l'" more "}"
#define SNAPSHOT(id, parent, number) SNAPSHOT_WITH(id, parent, number, "")

#endif
