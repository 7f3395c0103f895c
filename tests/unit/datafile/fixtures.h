/* Files with hand-made footers, for what no real writer will produce on request.
 *
 * A footer is written as JSON with ' for ", whose keys are field numbers. A string that starts with
 * # is hex. In ORC, an array is a repeated field, and a key that ends in z holds a signed number.
 */
#ifndef ICEFENCE_TESTS_FOOTER_FIXTURES_H
#define ICEFENCE_TESTS_FOOTER_FIXTURES_H

#include "ingest/inspect.h"
#include "support.h"

#define TEXT(...) text_format(&test_scope, __VA_ARGS__)

slice parquet_file(const char *file_metadata);
slice orc_file(const char *footer, int writer_version);

/* The FileMetaData of a column `c`, made of `element`'s members, with one row group of ten rows for
 * each of the `chunks`, which is an array of ColumnMetaData members. */
const char *parquet_column(const char *element, const char *chunks);

/* An ORC file of ten rows, with a column `c` of `type`. `more` adds members to the footer. */
slice orc_column(const char *type, const char *stats, const char *more, int writer_version);

/* A table with the schema `fields`, the partition fields `spec`, and `properties`. */
table_metadata *table_with(const char *fields, const char *spec, const char *properties);

/* An unpartitioned table with an optional column `c`. */
table_metadata *table_of(const char *type);

status inspect_slice(slice contents, inspected_file *out);
status bind_slice(const table_metadata *table, slice contents, bound_files *out);

/* The bounds, in hex, that the file's first column gets: "01..02", with "-" for a missing one. */
const char *bounds_in(const table_metadata *table, slice contents);

const char *hex_of(slice bytes);

#endif
