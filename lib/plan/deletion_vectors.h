/* Writes deletion vectors into SQL, for a file list. ClickHouse cannot read a Puffin file as a
 * table, so the vectors are fetched here. */
#ifndef ICEFENCE_PLAN_DELETION_VECTORS_H
#define ICEFENCE_PLAN_DELETION_VECTORS_H

#include "plan/table_files.h"

/* Appends a SELECT of two Int64 columns: for each position of each vector, that vector's entry in
 * `numbers`, and the position. A damaged vector is ERR_MALFORMED, and too many are ERR_LIMIT. */
status deletion_vectors_select(buf *out, const storage *store, const table_files *vectors,
                               const int64_t *numbers, error *err);

#endif
