/* Works out a file's partition value from its footer. Data pages are never read, so the source
 * column's bounds and null count must prove that every row has the same value. */
#ifndef ICEFENCE_INGEST_FILE_PARTITION_H
#define ICEFENCE_INGEST_FILE_PARTITION_H

#include "datafile/footer.h"

/* `path` is the full name of `source`. `column` fits `source`, or is NULL if the file lacks it.
 * ERR_INVALID unless every row has the same partition value. Bytes are borrowed from `column`. */
status file_partition_value(const transform *function, const schema_field *source, const char *path,
                            const file_column *column, int64_t row_count, scalar *value,
                            error *err);

#endif
