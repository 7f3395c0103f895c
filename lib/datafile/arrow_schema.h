/* Arrow's writers leave their own schema in a Parquet footer, and PyIceberg believes it over
 * Parquet's. One type that it does not know fails every read of the table. */
#ifndef ICEFENCE_DATAFILE_ARROW_SCHEMA_H
#define ICEFENCE_DATAFILE_ARROW_SCHEMA_H

#include "base/text.h"

/* `encoded` is the value of the key ARROW:schema, or empty. Sets `*finding` to a column and its
 * type if PyIceberg refuses that type, and otherwise, or if the schema is unreadable, to NULL. */
status arrow_schema_check(arena *scope, slice encoded, const char **finding, error *err);

#endif
