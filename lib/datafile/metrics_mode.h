/* How much of a column's statistics a table's write.metadata.metrics.* properties let us keep. */
#ifndef ICEFENCE_DATAFILE_METRICS_MODE_H
#define ICEFENCE_DATAFILE_METRICS_MODE_H

#include "datafile/type_fit.h"
#include "iceberg/manifest/manifest.h"

typedef struct {
    bool counts;
    size_t bound_width; /* 0 for no bounds, SIZE_MAX for whole ones */
} metrics_mode;

/* The mode of the column at `path`, which is the table's primitive column number `position`. A
 * value that does not parse counts as missing. */
status metrics_mode_find(const pairs *properties, const char *path, size_t position,
                         metrics_mode *mode, error *err);

/* The manifest's statistics for a column that fits `field` and lies in no list or map. */
status metrics_mode_apply(arena *scope, const metrics_mode *mode, const schema_field *field,
                          const file_column *column, int64_t row_count, column_stats *out,
                          error *err);

#endif
