/* Reads and writes a single value as text, as filters and a schema's defaults spell it. */
#ifndef ICEFENCE_ICEBERG_VALUE_TEXT_H
#define ICEFENCE_ICEBERG_VALUE_TEXT_H

#include "iceberg/value.h"

/* Takes true or false, decimal numbers, ISO 8601 dates and timestamps (UTC unless they have an
 * offset), UUIDs, and strings and binaries as they are, which are borrowed. An int may have the
 * range of a long, and a float keeps the precision of a double. Text that is not exactly a value of
 * the type is ERR_INVALID; a type that has no spelling here, such as time, is ERR_UNSUPPORTED. */
status scalar_from_text(arena *scope, const data_type *type, slice text, scalar *out, error *err);

/* The same for Iceberg's JSON form of a value, in which binaries are hexadecimal. */
status scalar_from_json(arena *scope, const data_type *type, const json *node, scalar *out,
                        error *err);

/* Appends a value that is not null as text. Binaries are hexadecimal. */
void scalar_to_text(buf *out, const data_type *type, const scalar *value);

#endif
