/* Small parsers that each take their part from the front of the text. A decimal or a timestamp with
 * more places than its type holds is refused, not rounded. */
#include "iceberg/value_text.h"

#include "base/clock.h"
#include "base/random.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <strings.h>
#include <time.h>

enum {
    MOST_DIGITS = 38,
    SECONDS_PER_DAY = 86400,
    MOST_SHOWN = 60
};

static bool take(slice *text, char expected) {
    bool found = text->size > 0 && text->data[0] == expected;
    if (found)
        *text = (slice){text->data + 1, text->size - 1};
    return found;
}

static bool take_digit(slice *text, int *digit) {
    if (text->size == 0 || !isdigit((unsigned char)text->data[0]))
        return false;
    *digit = text->data[0] - '0';
    return take(text, text->data[0]);
}

static bool take_number(slice *text, int width, int most, int *number) {
    *number = 0;
    for (int digit = 0; width > 0 && take_digit(text, &digit); width--)
        *number = *number * 10 + digit;
    return width == 0 && *number <= most;
}

/* Appends exactly `scale` decimal places to `number`. Further places must be zeroes. */
static bool take_places(slice *text, int scale, int128 *number) {
    bool has_point = take(text, '.');
    int digit = 0;
    for (int place = 0; place < scale; place++)
        *number = *number * 10 + (has_point && take_digit(text, &digit) ? digit : 0);
    while (has_point && take(text, '0'))
        ;
    return !take_digit(text, &digit);
}

static bool read_decimal(slice text, int scale, int128 *number) {
    bool negative = take(&text, '-');
    int digits = 0, digit = 0;
    if (text.size == 0 || slice_equal(text, slice_of(".")) || scale < 0 || scale > MOST_DIGITS)
        return false;
    for (*number = 0; take_digit(&text, &digit); *number = *number * 10 + digit)
        if ((digits += digits > 0 || digit > 0) + scale > MOST_DIGITS)
            return false;
    bool exact = take_places(&text, scale, number);
    *number = negative ? -*number : *number;
    return exact && text.size == 0;
}

static bool take_date(slice *text, int64_t *days) {
    int year = 0, month = 0, day = 0;
    if (!(take_number(text, 4, 9999, &year) && take(text, '-') &&
          take_number(text, 2, 12, &month) && take(text, '-') && take_number(text, 2, 31, &day)))
        return false;
    struct tm date = {.tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day};
    *days = timegm(&date) / SECONDS_PER_DAY;
    return date.tm_mon == month - 1 && date.tm_mday == day; /* timegm rolls 30 February over */
}

static bool take_hours_and_minutes(slice *text, int *seconds) {
    int hours = 0, minutes = 0;
    bool valid =
        take_number(text, 2, 23, &hours) && take(text, ':') && take_number(text, 2, 59, &minutes);
    *seconds = (hours * 60 + minutes) * 60;
    return valid;
}

static bool read_timestamp(slice text, int places, int64_t *ticks) {
    int64_t days = 0;
    int clock = 0, seconds = 0, offset = 0;
    if (!take_date(&text, &days))
        return false;
    if ((take(&text, ' ') || take(&text, 'T')) &&
        (!take_hours_and_minutes(&text, &clock) ||
         (take(&text, ':') && !take_number(&text, 2, 59, &seconds))))
        return false;
    int128 fraction = 0, total = 0;
    if (!take_places(&text, places, &fraction))
        return false;
    int sign = take(&text, 'Z') ? 0 : take(&text, '+') ? 1 : take(&text, '-') ? -1 : 0;
    if (sign && !take_hours_and_minutes(&text, &offset))
        return false;
    total = days * SECONDS_PER_DAY + clock + seconds - sign * offset;
    for (int place = 0; place < places; place++)
        total *= 10;
    total += fraction;
    *ticks = (int64_t)total;
    return text.size == 0 && *ticks == total;
}

/* `bytes` has room for half of the text. */
static bool read_hex(slice text, char *bytes, slice *out) {
    *out = (slice){bytes, 0};
    for (size_t i = 0; i < text.size; i += 2) {
        i += i > 0 && text.data[i] == '-';
        if (i + 1 >= text.size || !isxdigit((unsigned char)text.data[i]) ||
            !isxdigit((unsigned char)text.data[i + 1]))
            return false;
        bytes[out->size++] = (char)strtol((char[]){text.data[i], text.data[i + 1], 0}, NULL, 16);
    }
    return true;
}

static bool read_real(const char *text, size_t size, double *real) {
    char *end = NULL;
    *real = strtod(text, &end);
    return size > 0 && strspn(text, "0123456789+-.eE") == size && !*end && isfinite(*real);
}

/* `copy` is the text with a NUL after it, and may be overwritten. */
static bool read_value(const data_type *type, slice text, char *copy, scalar *out) {
    switch (type->kind) {
    case TYPE_BOOLEAN:
        out->integer = strcasecmp(copy, "true") == 0 || text_equal(copy, "1");
        return out->integer || strcasecmp(copy, "false") == 0 || text_equal(copy, "0");
    case TYPE_INT:
    case TYPE_LONG:
        return slice_to_int64(text, &out->integer);
    case TYPE_FLOAT:
    case TYPE_DOUBLE:
        return read_real(copy, text.size, &out->real);
    case TYPE_DECIMAL:
        return read_decimal(text, type->scale, &out->decimal);
    case TYPE_DATE:
        return take_date(&text, &out->integer) && text.size == 0;
    case TYPE_TIMESTAMP:
    case TYPE_TIMESTAMPTZ:
        return read_timestamp(text, 6, &out->integer);
    case TYPE_TIMESTAMP_NS:
    case TYPE_TIMESTAMPTZ_NS:
        return read_timestamp(text, 9, &out->integer);
    case TYPE_UUID:
        return read_hex(text, copy, &out->bytes) && out->bytes.size == 16;
    default:
        out->bytes = text;
        return type->kind != TYPE_FIXED || text.size == (size_t)type->length;
    }
}

static status refuse(const data_type *type, slice text, error *err) {
    slice shown = {text.data, text.size < MOST_SHOWN ? text.size : MOST_SHOWN};
    return FAIL(err, ERR_INVALID, "'%.*s' is not a value of type %s", SLICE_ARGS(shown),
                type_name(type).text);
}

status scalar_from_text(arena *scope, const data_type *type, slice text, scalar *out, error *err) {
    if (type->kind == TYPE_TIME || scalar_form_of(type->kind) == HOLDS_NOTHING)
        return FAIL(err, ERR_UNSUPPORTED, "values of type %s are not supported here",
                    type_name(type).text);
    char *copy = slice_copy(scope, text);
    TRY_ALLOC(copy, err);
    *out = (scalar){.kind = type->kind};
    return read_value(type, text, copy, out) ? OK : refuse(type, text, err);
}

status scalar_from_json(arena *scope, const data_type *type, const json *node, scalar *out,
                        error *err) {
    slice text = {"", 0};
    if (node->type == JSON_STRING || node->type == JSON_NUMBER)
        text = node->text;
    else if (node->type == JSON_BOOL)
        text = slice_of(node->boolean ? "true" : "false");
    else if (node->type == JSON_INTEGER)
        text = slice_of(text_format(scope, "%" PRId64, node->integer));
    TRY_ALLOC(text.data, err);
    if (type->kind == TYPE_BINARY || type->kind == TYPE_FIXED) {
        slice digits = text;
        char *bytes = arena_alloc(scope, text.size);
        TRY_ALLOC(bytes, err);
        if (!read_hex(digits, bytes, &text))
            return refuse(type, digits, err);
    }
    return scalar_from_text(scope, type, text, out, err);
}

static void write_decimal(buf *out, int128 unscaled, int32_t scale) {
    char digits[48];
    int count = 0;
    for (int128 rest = unscaled; count < (int)sizeof digits && (rest || count <= scale); rest /= 10)
        digits[count++] = (char)('0' + (rest < 0 ? -(rest % 10) : rest % 10));
    buf_text(out, unscaled < 0 ? "-" : "");
    while (count-- > 0) {
        buf_char(out, digits[count]);
        buf_text(out, count == scale && scale > 0 ? "." : "");
    }
}

/* A time of day, or a timestamp. The fraction is left out where it is zero. */
static void write_time(buf *out, const scalar *value) {
    type_kind kind = value->kind;
    int places = kind == TYPE_TIMESTAMP_NS || kind == TYPE_TIMESTAMPTZ_NS ? 9 : 6;
    int64_t per_second = places == 9 ? 1000000000 : 1000000;
    int64_t fraction = value->integer % per_second;
    time_text iso = time_to_iso((value->integer / per_second - (fraction < 0)) * 1000);
    const char *start = kind == TYPE_TIME ? iso.text + strcspn(iso.text, "T") + 1 : iso.text;
    buf_append(out, start, strcspn(start, "."));
    if (fraction)
        buf_format(out, ".%0*" PRId64, places, fraction < 0 ? fraction + per_second : fraction);
    buf_text(out, kind == TYPE_TIMESTAMPTZ || kind == TYPE_TIMESTAMPTZ_NS ? "Z" : "");
}

void scalar_to_text(buf *out, const data_type *type, const scalar *value) {
    type_kind kind = value->kind;
    if (kind == TYPE_BOOLEAN) {
        buf_text(out, value->integer ? "true" : "false");
    } else if (kind == TYPE_INT || kind == TYPE_LONG) {
        buf_int(out, value->integer);
    } else if (kind == TYPE_DATE) {
        time_text iso = time_to_iso(value->integer * SECONDS_PER_DAY * 1000);
        buf_append(out, iso.text, strcspn(iso.text, "T"));
    } else if (scalar_form_of(kind) == HOLDS_INTEGER) {
        write_time(out, value);
    } else if (scalar_form_of(kind) == HOLDS_REAL) {
        buf_format(out, "%.*g", kind == TYPE_FLOAT ? 9 : 17, value->real);
    } else if (kind == TYPE_DECIMAL) {
        write_decimal(out, value->decimal, type->scale);
    } else if (kind == TYPE_UUID && value->bytes.size == 16) {
        buf_text(out, uuid_format((const uint8_t *)value->bytes.data).text);
    } else if (kind == TYPE_STRING) {
        buf_slice(out, value->bytes);
    } else {
        buf_hex(out, value->bytes.data, value->bytes.size);
    }
}
