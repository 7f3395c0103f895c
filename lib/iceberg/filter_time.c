/* The calendar is UTC's. As in ClickHouse, now() is in whole seconds, and a step of months that
 * would pass the end of a month stops on its last day. */
#include "iceberg/filter_time.h"

#include "base/clock.h"
#include "iceberg/transform.h"

#include <strings.h>
#include <time.h>

enum {
    DAY_S = 86400,
    DATE_SIZE = sizeof "2026-01-31" - 1,
    LARGEST_COUNT = 1000 * 1000 * 1000,
};

static const int64_t first_s = -30610224000; /* 1000-01-01 */
static const int64_t last_s = 253402300799;  /* 9999-12-31T23:59:59 */

typedef struct {
    const char *name;
    int32_t seconds;
    int32_t months;
} time_unit;

static const time_unit units[] = {{"second", 1, 0},  {"minute", 60, 0},      {"hour", 3600, 0},
                                  {"day", DAY_S, 0}, {"week", 7 * DAY_S, 0}, {"month", 0, 1},
                                  {"quarter", 0, 3}, {"year", 0, 12}};

bool relative_time_is_next(const token_reader *in) {
    return (token_is(in->next, "now") || token_is(in->next, "today")) &&
           token_is(in->next + 1, "(");
}

/* Singular or plural. */
static status read_unit(token_reader *in, const time_unit **out) {
    const char *word = in->next->text.data;
    for (*out = units; in->next->kind == TOKEN_WORD && *out < units + COUNT_OF(units); ++*out) {
        size_t size = strlen((*out)->name);
        if (strncasecmp(word, (*out)->name, size) == 0 &&
            (!word[size] || strcasecmp(word + size, "s") == 0)) {
            in->next++;
            return OK;
        }
    }
    *out = units;
    return token_expected(in, "SECOND, MINUTE, HOUR, DAY, WEEK, MONTH, QUARTER or YEAR");
}

/* INTERVAL 7 DAY, INTERVAL '7' DAY or INTERVAL '7 days'. */
static status read_interval(token_reader *in, int32_t *count, const time_unit **unit) {
    TRY(token_expect(in, "INTERVAL"));
    if (in->next->kind != TOKEN_STRING) {
        TRY(token_number(in, -LARGEST_COUNT, LARGEST_COUNT, count));
        return read_unit(in, unit);
    }
    token_reader quoted;
    TRY(token_reader_open(in->scope, in->next++->text, &quoted, in->err));
    TRY(token_number(&quoted, -LARGEST_COUNT, LARGEST_COUNT, count));
    TRY(read_unit(quoted.next->kind == TOKEN_END ? in : &quoted, unit));
    return quoted.next->kind == TOKEN_END ? OK : token_expected(&quoted, "the interval's end");
}

static int64_t add_months(int64_t epoch_s, int64_t months) {
    struct tm parts;
    if (months < -LARGEST_COUNT || months > LARGEST_COUNT || !gmtime_r(&(time_t){epoch_s}, &parts))
        return INT64_MAX;
    parts.tm_mon += (int)months;
    struct tm month_end = {.tm_year = parts.tm_year, .tm_mon = parts.tm_mon + 1, .tm_mday = 0};
    timegm(&month_end);
    parts.tm_mday = parts.tm_mday < month_end.tm_mday ? parts.tm_mday : month_end.tm_mday;
    return timegm(&parts);
}

status relative_time_read(token_reader *in, int64_t now_s, const filter_token **out) {
    filter_token *value = NEW(in->scope, filter_token);
    TRY_ALLOC(*out = value, in->err);
    *value = (filter_token){.kind = TOKEN_TIME, .position = in->next->position};
    bool is_date = token_is(in->next, "today");
    int64_t at_s = is_date ? now_s - now_s % DAY_S : now_s;
    in->next += 2;
    TRY(token_expect(in, ")"));
    while (token_is(in->next, "-") || token_is(in->next, "+")) {
        int64_t sign = token_is(in->next++, "-") ? -1 : 1;
        int32_t count = 0;
        const time_unit *unit = NULL;
        TRY(read_interval(in, &count, &unit));
        at_s = unit->months ? add_months(at_s, sign * count * unit->months)
                            : at_s + sign * count * unit->seconds;
        is_date &= unit->seconds % DAY_S == 0;
        if (at_s < first_s || at_s > last_s)
            return FAIL(in->err, ERR_INVALID,
                        "the time at position %zu is outside the years 1000 to 9999",
                        value->position);
    }
    time_text iso = time_to_iso(at_s * 1000);
    slice text = {iso.text, is_date ? DATE_SIZE : strlen(iso.text)};
    value->text = slice_of(slice_copy(in->scope, text));
    TRY_ALLOC(value->text.data, in->err);
    return OK;
}

status relative_time_check(const filter_token *value, const schema_field *column, error *err) {
    if (!transform_accepts(&(transform){.kind = TRANSFORM_DAY}, column->type.kind))
        return FAIL(err, ERR_INVALID, "column '%s' is a %s, not a date or a timestamp",
                    column->name, type_name(&column->type).text);
    if (column->type.kind == TYPE_DATE && value->text.size != DATE_SIZE)
        return FAIL(err, ERR_INVALID,
                    "column '%s' is a date; compare it with today(), in steps of whole days",
                    column->name);
    return OK;
}
