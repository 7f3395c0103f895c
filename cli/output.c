/* Prints a command's result. A command builds one JSON tree, which is printed as it is under
 * --json, and otherwise as aligned lines of names and values. */
#include "command.h"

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
