/* Writes a name or a text between quotes, with escapes.
 *
 * Enforces R6 (Read-only, no secrets) for names and paths: whatever they hold stays one token. */
#include "clickhouse/sql.h"

static void write_quoted(buf *out, slice text, char quote) {
    buf_char(out, quote);
    size_t copied = 0;
    for (size_t at = 0; at < text.size;) {
        char c = text.data[at];
        size_t width = utf8_width(text.data + at, text.size - at);
        bool needs_backslash = c == quote || c == '\\';
        if (width > 0 && (unsigned char)c >= ' ' && c != 0x7f && !needs_backslash) {
            at += width;
            continue;
        }
        buf_append(out, text.data + copied, at - copied);
        if (needs_backslash)
            buf_append(out, (char[]){'\\', c}, 2);
        else
            buf_format(out, "\\x%02X", (unsigned char)c);
        copied = ++at;
    }
    if (copied < text.size)
        buf_append(out, text.data + copied, text.size - copied);
    buf_char(out, quote);
}

void sql_string(buf *out, slice text) {
    write_quoted(out, text, '\'');
}

void sql_name(buf *out, const char *name) {
    write_quoted(out, slice_of(name), '`');
}

void sql_string_from(buf *out, const buf *piece) {
    sql_string(out, buf_contents(piece));
    if (out->failure == OK)
        out->failure = piece->failure;
}
