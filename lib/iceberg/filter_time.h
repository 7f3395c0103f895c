/* Reads a time that a filter gives relative to the present, such as now() - INTERVAL 7 DAY. It
 * becomes a constant while the filter is parsed, so pruning and ClickHouse see the same moment. */
#ifndef ICEFENCE_ICEBERG_FILTER_TIME_H
#define ICEFENCE_ICEBERG_FILTER_TIME_H

#include "iceberg/filter_tokens.h"

/* Whether now() or today() comes next. */
bool relative_time_is_next(const token_reader *in);

/* Reads that and its intervals. The result is a TOKEN_TIME with an ISO 8601 date or timestamp. */
status relative_time_read(token_reader *in, int64_t now_s, const filter_token **out);

/* Refuses a column that such a value cannot be compared with. */
status relative_time_check(const filter_token *value, const schema_field *column, error *err);

#endif
