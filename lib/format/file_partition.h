/* A file's partition value, as far as its footer proves one. */
#ifndef ICEFENCE_FORMAT_FILE_PARTITION_H
#define ICEFENCE_FORMAT_FILE_PARTITION_H

#include "format/footer.h"

/* `column` fits `source`, or is NULL if the file lacks it. ERR_INVALID unless every row has the
 * same partition value. Bytes are borrowed from `column`. */
status file_partition_value(const transform *function, const schema_field *source,
                            const file_column *column, int64_t row_count, scalar *value,
                            error *err);

#endif
