/* The column bounds that ClickHouse is shown for a data file: those that it can safely skip the
 * file by, in the column's present type, and completed from the file's partition values. */
#ifndef ICEFENCE_GATEWAY_DERIVE_BOUNDS_H
#define ICEFENCE_GATEWAY_DERIVE_BOUNDS_H

#include "iceberg/manifest/manifest.h"

/* Sets the `columns` of `out`, which borrow from `file`. */
status bounds_show(arena *scope, const schema *shown, const partition_spec *spec,
                   const data_file *file, data_file *out, error *err);

#endif
