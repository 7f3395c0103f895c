/* Row filters: a small part of SQL's WHERE, parsed and bound to a schema.
 *
 *     filter := filter OR filter | filter AND filter | NOT filter | ( filter ) | test
 *     test   := column OP value | value OP column | column IS [NOT] NULL | boolean-column
 *             | column [NOT] IN ( value, ... ) | column [NOT] BETWEEN value AND value
 *     OP     := = | == | != | <> | < | <= | > | >=
 *     column := name[.name...], each name plain, `quoted` or "quoted"
 *     value  := number | 'text' | TRUE | FALSE | DATE 'text' | TIMESTAMP 'text' | time
 *     time   := now() | today() | time + INTERVAL number unit | time - INTERVAL number unit */
#ifndef ICEFENCE_ICEBERG_FILTER_H
#define ICEFENCE_ICEBERG_FILTER_H

#include "iceberg/value.h"

enum {
    FILTER_MOST_BYTES = 64 * 1024,
    FILTER_MOST_DEPTH = 64
};

typedef enum {
    FILTER_AND,
    FILTER_OR,
    FILTER_NOT,
    FILTER_IS_NULL,
    FILTER_IN, /* also =, with one value */
    FILTER_LESS,
    FILTER_LESS_OR_EQUAL,
    FILTER_GREATER,
    FILTER_GREATER_OR_EQUAL,
} filter_kind;

typedef struct filter filter;
struct filter {
    filter_kind kind;
    VECTOR(const filter *) operands;   /* of AND, OR and NOT */
    VECTOR(const schema_field *) path; /* of a test: a column, then fields of structs within it */
    VECTOR(scalar) values;             /* never null or NaN */
};

static inline const schema_field *filter_field(const filter *test) {
    return test->path.items[test->path.count - 1];
}

/* Blank text gives NULL, which stands for every row. Fails with ERR_INVALID, ERR_UNSUPPORTED or
 * ERR_LIMIT, and says where. The result borrows from `columns`. */
status filter_parse(arena *scope, slice text, const schema *columns, const filter **out,
                    error *err);

#endif
