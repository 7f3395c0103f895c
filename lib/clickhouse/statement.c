/* Copies a template, and quotes each argument as its placeholder says (sql.c does the quoting). */
#include "clickhouse/statement.h"

#include "clickhouse/sql.h"
#include "rest/table_ref.h"

#include <stdarg.h>

static const size_t longest_statement = 256 * MIB;

status sql_table_parse(arena *scope, const char *text, sql_table *out, error *err) {
    table_ref ref;
    status result = table_ref_parse(scope, slice_of(text), &ref, err);
    TRY_ALLOC(result != ERR_MEMORY, err);
    if (result != OK || ref.catalog || ref.ref || ref.snapshot_id >= 0 || ref.id.levels.count != 1)
        return FAIL(err, ERR_INVALID, "'%.200s' is not a ClickHouse name of the form database.name",
                    text);
    *out = (sql_table){ref.id.levels.items[0], ref.id.name};
    return OK;
}

static void append_text(buf *out, char kind, const char *text) {
    if (!text)
        out->failure = ERR_MEMORY;
    else if (kind == 'q')
        sql_string(out, slice_of(text));
    else if (kind == 'n')
        sql_name(out, text);
    else
        buf_text(out, text);
}

static void append_all(buf *out, const char *pattern, va_list arguments) {
    for (const char *at = pattern; *at; at++) {
        if (*at != '$') {
            buf_char(out, *at);
        } else if (*++at == 'i') {
            buf_int(out, va_arg(arguments, int64_t));
        } else if (*at == 't') {
            const sql_table *table = va_arg(arguments, const sql_table *);
            append_text(out, 'n', table->database);
            buf_char(out, '.');
            append_text(out, 'n', table->name);
        } else {
            append_text(out, *at, va_arg(arguments, const char *));
        }
    }
}

void sql_append(buf *out, const char *pattern, ...) {
    va_list arguments;
    va_start(arguments, pattern);
    append_all(out, pattern, arguments);
    va_end(arguments);
}

const char *sql_format(arena *scope, const char *pattern, ...) {
    buf out = buf_make(scope, longest_statement);
    va_list arguments;
    va_start(arguments, pattern);
    append_all(&out, pattern, arguments);
    va_end(arguments);
    return out.failure == OK ? buf_contents(&out).data : NULL;
}
