/* Writes values in ClickHouse's RowBinary format. A tuple is its fields, one after another. */
#ifndef ICEFENCE_UDF_ROWBINARY_H
#define ICEFENCE_UDF_ROWBINARY_H

#include "base/buf.h"

/* The size that goes before an array's elements. */
void row_size(buf *out, uint64_t size);

void row_string(buf *out, const char *text);
void row_uint8(buf *out, uint8_t number);
void row_int64(buf *out, int64_t number);
void row_nullable_int64(buf *out, bool present, int64_t number);

#endif
