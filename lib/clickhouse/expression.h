/* Writes Iceberg values and parsed filters as ClickHouse expressions, for use in a SELECT. */
#ifndef ICEFENCE_CLICKHOUSE_EXPRESSION_H
#define ICEFENCE_CLICKHOUSE_EXPRESSION_H

#include "iceberg/filter.h"

/* A constant that equals `value`, whatever the server's time zone; CAST it where its type matters.
 * ERR_UNSUPPORTED for a time of day, and for a date outside ClickHouse's years, 1900 to 2299. */
status clickhouse_value(buf *out, const data_type *type, const scalar *value, error *err);

/* Written from the parsed tree, so none of the user's text becomes SQL. */
status clickhouse_filter(buf *out, const filter *where, error *err);

#endif
