/* Quotes names and text for ClickHouse SQL. */
#ifndef ICEFENCE_CLICKHOUSE_SQL_H
#define ICEFENCE_CLICKHOUSE_SQL_H

#include "base/buf.h"

enum {
    /* ClickHouse's default max_query_size, which also bounds the text that eval() takes. */
    SQL_MOST_BYTES = 256 * 1024
};

/* These write any bytes as one token on one line: 'text' or `name`. */
void sql_string(buf *out, slice text);
void sql_name(buf *out, const char *name);

/* Appends `piece` as a string, and takes over its failure if it has one. */
void sql_string_from(buf *out, const buf *piece);

#endif
