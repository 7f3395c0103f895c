/* Writes each value as a constant that means the same in any session: a timestamp, for example, is
 * a count since 1970 in UTC. A filter is written node by node, each in parentheses. */
#include "clickhouse/expression.h"

#include "base/clock.h"
#include "base/random.h"
#include "clickhouse/sql.h"
#include "iceberg/value_text.h"

#include <inttypes.h>
#include <math.h>

enum {
    FIRST_DAY = -25567, /* 1900-01-01 */
    LAST_DAY = 120529,  /* 2299-12-31 */
    MS_PER_DAY = 86400 * 1000
};

/* Older servers turn a constant outside these years into the nearest one inside them. */
static bool is_far(const scalar *date) {
    return date->integer < FIRST_DAY || date->integer > LAST_DAY;
}

status clickhouse_value(buf *out, const data_type *type, const scalar *value, error *err) {
    type_kind kind = type->kind;
    if (value->is_null) {
        buf_text(out, "NULL");
    } else if (kind == TYPE_BOOLEAN) {
        buf_text(out, value->integer ? "true" : "false");
    } else if (kind == TYPE_INT || kind == TYPE_LONG) {
        buf_int(out, value->integer);
    } else if (kind == TYPE_FLOAT || kind == TYPE_DOUBLE) {
        buf_format(out, "%.16e", isnan(value->real) ? NAN : value->real);
    } else if (kind == TYPE_DECIMAL) {
        buf_text(out, "toDecimal128('");
        scalar_to_text(out, type, &(scalar){.kind = TYPE_DECIMAL, .decimal = value->decimal});
        buf_format(out, "', %d)", type->scale);
    } else if (kind == TYPE_DATE) {
        if (is_far(value))
            return FAIL(err, ERR_UNSUPPORTED, "not every ClickHouse can write this date");
        buf_format(out, "toDate32('%.10s')", time_to_iso(value->integer * MS_PER_DAY).text);
    } else if (kind == TYPE_TIMESTAMP || kind == TYPE_TIMESTAMPTZ) {
        buf_format(out, "fromUnixTimestamp64Micro(toInt64(%" PRId64 "), 'UTC')", value->integer);
    } else if (kind == TYPE_TIMESTAMP_NS || kind == TYPE_TIMESTAMPTZ_NS) {
        buf_format(out, "fromUnixTimestamp64Nano(toInt64(%" PRId64 "), 'UTC')", value->integer);
    } else if (kind == TYPE_UUID && value->bytes.size == 16) {
        buf_format(out, "toUUID('%s')", uuid_format((const uint8_t *)value->bytes.data).text);
    } else if (kind == TYPE_STRING || kind == TYPE_BINARY || kind == TYPE_FIXED) {
        sql_string(out, value->bytes);
    } else {
        return FAIL(err, ERR_UNSUPPORTED, "a value of type %s cannot be written as a constant",
                    type_name(type).text);
    }
    return OK;
}

static void write_column(buf *out, const filter *test) {
    for (size_t i = 1; i < test->path.count; i++)
        buf_text(out, "tupleElement(");
    sql_name(out, test->path.items[0]->name);
    for (size_t i = 1; i < test->path.count; i++) {
        buf_text(out, ", ");
        sql_string(out, slice_of(test->path.items[i]->name));
        buf_char(out, ')');
    }
}

static status write_test(buf *out, const filter *test, error *err) {
    static const char *const operators[] = {
        [FILTER_IS_NULL] = " IS NULL", [FILTER_IN] = " = ",
        [FILTER_LESS] = " < ",         [FILTER_LESS_OR_EQUAL] = " <= ",
        [FILTER_GREATER] = " > ",      [FILTER_GREATER_OR_EQUAL] = " >= ",
    };
    const data_type *type = &filter_field(test)->type;
    /* IN would round its values to Float32, and tell -0.0 from 0.0. */
    bool as_set = test->values.count > 1 && scalar_form_of(type->kind) != HOLDS_REAL;
    bool as_days = false;
    for (size_t i = 0; type->kind == TYPE_DATE && i < test->values.count; i++)
        as_days |= is_far(&test->values.items[i]);
    type = as_days ? &(data_type){.kind = TYPE_INT} : type;
    buf_text(out, as_days ? "toInt32(" : "");
    write_column(out, test);
    buf_text(out, as_days ? ")" : "");
    buf_text(out, as_set ? " IN (" : operators[test->kind]);
    for (size_t i = 0; i < test->values.count; i++) {
        if (i > 0)
            buf_text(out, as_set ? ", " : " OR ");
        if (i > 0 && !as_set) {
            write_column(out, test);
            buf_text(out, " = ");
        }
        TRY_IN(clickhouse_value(out, type, &test->values.items[i], err), err, "column '%s'",
               filter_field(test)->name);
    }
    buf_text(out, as_set ? ")" : "");
    return OK;
}

status clickhouse_filter(buf *out, const filter *where, error *err) {
    buf_text(out, where->kind == FILTER_NOT ? "(NOT " : "(");
    if (where->operands.count == 0)
        TRY(write_test(out, where, err));
    for (size_t i = 0; i < where->operands.count; i++) {
        buf_text(out, i == 0 ? "" : where->kind == FILTER_AND ? " AND " : " OR ");
        TRY(clickhouse_filter(out, where->operands.items[i], err));
    }
    buf_char(out, ')');
    return OK;
}
