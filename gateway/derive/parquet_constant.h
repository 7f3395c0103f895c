/* A Parquet column that has one value in every row. In each row group it is a dictionary of that
 * value, and one run that repeats it, so it takes a few bytes whatever the number of rows. */
#ifndef ICEFENCE_GATEWAY_DERIVE_PARQUET_CONSTANT_H
#define ICEFENCE_GATEWAY_DERIVE_PARQUET_CONSTANT_H

#include "gateway/derive/footer_formats.h"

/* Appends its SchemaElement to the edit's footer. */
status constant_put_element(footer_edit *edit, const constant_column *column, error *err);

/* Appends its pages to the edit's, and its ColumnChunk to the footer. */
status constant_put_chunk(footer_edit *edit, const constant_column *column, int64_t rows,
                          error *err);

#endif
