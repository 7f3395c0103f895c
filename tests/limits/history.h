/* Gives the peers' shop.orders a history with manifests and data files. Call these after a start.
 */
#ifndef ICEFENCE_TESTS_LIMITS_HISTORY_H
#define ICEFENCE_TESTS_LIMITS_HISTORY_H

#include "peers.h"

/* Snapshot N, from 1 to `count`, adds data/N.parquet, which manifest-N.avro lists with the size
 * `sizes[N - 1]`. Unless `operation` is "append", it also drops the earlier files. */
void history_start(const char *operation, const size_t *sizes, size_t count);

/* The catalog forgets all snapshots but the last. */
void history_expire(void);

/* The catalog sets the table's properties to the members of this object. */
void history_set_properties(json *properties);

/* A file of ten rows that fits the table. */
slice orders_file(void);

#endif
