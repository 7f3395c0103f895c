/* Prints a command's result. A command builds one JSON tree, which is printed as it is under
 * --json, and otherwise as aligned lines of names and values. */
#include "command.h"
#include "iceberg/metadata.h"

#include <errno.h>
#include <stdio.h>

static const size_t largest_output = 1024 * MIB;

status print_line(const char *text, error *err) {
    TRY_ALLOC(text, err);
    if (puts(text) == EOF || fflush(stdout) != 0)
        return FAIL(err, ERR_IO, "cannot write the output: %s", strerror(errno));
    return OK;
}

static status print_buffer(const buf *out, error *err) {
    TRY(buf_check(out, "the output", err));
    return print_line(buf_contents(out).data, err);
}

status print_json(const json *node, error *err) {
    TRY_ALLOC(node, err);
    SCRATCH(scope);
    buf out = buf_make(&scope, largest_output);
    json_write(&out, node);
    return print_buffer(&out, err);
}

static bool is_printable(slice text) {
    for (size_t i = 0; i < text.size; i++)
        if ((unsigned char)text.data[i] < ' ')
            return false;
    return true;
}

status print_object(const invocation *call, const json *object, error *err) {
    if (call->json || !object)
        return print_json(object, err);
    int width = 0;
    JSON_EACH (member, object)
        width = (int)member->key_size > width ? (int)member->key_size : width;
    SCRATCH(scope);
    buf out = buf_make(&scope, largest_output);
    JSON_EACH (member, object) {
        buf_format(&out, "%-*s  ", width, member->key);
        if (member->type == JSON_STRING && is_printable(member->text))
            buf_slice(&out, member->text);
        else
            json_write(&out, member);
        buf_text(&out, member->next ? "\n" : "");
    }
    return print_buffer(&out, err);
}

/* An object is shown as a path of its members, as in day=2026-03-01/region=eu. */
static void write_cell(buf *out, const json *value) {
    if (value->type == JSON_NULL || (value->type == JSON_OBJECT && json_count(value) == 0)) {
        buf_char(out, '-');
    } else if (value->type == JSON_STRING && is_printable(value->text)) {
        buf_slice(out, value->text);
    } else if (value->type != JSON_OBJECT) {
        json_write(out, value);
    } else {
        JSON_EACH (member, value) {
            write_cell(out, &(json){.type = JSON_STRING, .text = slice_of(member->key)});
            buf_char(out, '=');
            (member->type == JSON_NULL ? json_write : write_cell)(out, member);
            buf_text(out, member->next ? "/" : "");
        }
    }
}

/* Pads each cell but the last to its column's width, and widens the column where it must. */
static void write_row(buf *out, const json *row, bool as_heading, size_t *widths) {
    buf_truncate(out, 0);
    JSON_EACH (member, row) {
        size_t start = out->size;
        if (as_heading)
            buf_text(out, member->key);
        else
            write_cell(out, member);
        size_t width = out->size - start;
        *widths = width > *widths ? width : *widths;
        buf_format(out, "%*s", member->next ? (int)(*widths++ - width + 2) : 0, "");
    }
}

status print_rows(const invocation *call, const json *rows, error *err) {
    if (call->json || !rows)
        return print_json(rows, err);
    SCRATCH(scope);
    const json *first = json_first(rows);
    size_t *widths = NEW_ARRAY(&scope, size_t, json_count(first));
    TRY_ALLOC(widths, err);
    buf line = buf_make(&scope, largest_output);
    JSON_EACH (row, rows)
        write_row(&line, row, false, widths);
    write_row(&line, first, true, widths);
    TRY(first ? print_buffer(&line, err) : OK);
    JSON_EACH (row, rows) {
        write_row(&line, row, false, widths);
        TRY(print_buffer(&line, err));
    }
    return OK;
}

json *number_or_null(arena *scope, int64_t number) {
    return number == ABSENT ? json_new(scope, JSON_NULL) : json_new_int(scope, number);
}
