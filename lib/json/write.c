/* Writes a JSON tree as text. */
#include "json/json.h"

void json_write_string(buf *out, slice text) {
    buf_char(out, '"');
    size_t copied = 0;
    for (size_t at = 0; at < text.size;) {
        unsigned char c = (unsigned char)text.data[at];
        size_t width = c < 0x80 ? 1 : utf8_width(text.data + at, text.size - at);
        if (width > 0 && c >= ' ' && c != '"' && c != '\\') {
            at += width;
            continue;
        }
        buf_append(out, text.data + copied, at - copied);
        if (c == '"' || c == '\\')
            buf_append(out, (char[]){'\\', (char)c}, 2);
        else if (c == '\n')
            buf_text(out, "\\n");
        else
            buf_format(out, "\\u%04x", width ? c : 0xfffdU);
        copied = ++at;
    }
    if (copied < text.size)
        buf_append(out, text.data + copied, text.size - copied);
    buf_char(out, '"');
}

static void write_children(buf *out, const json *parent) {
    bool is_object = parent->type == JSON_OBJECT;
    buf_char(out, is_object ? '{' : '[');
    JSON_EACH (child, parent) {
        if (is_object) {
            json_write_string(out, (slice){child->key, child->key_size});
            buf_char(out, ':');
        }
        json_write(out, child);
        if (child->next)
            buf_char(out, ',');
    }
    buf_char(out, is_object ? '}' : ']');
}

void json_write(buf *out, const json *node) {
    switch (node ? node->type : JSON_NULL) {
    case JSON_NULL:
        buf_text(out, "null");
        break;
    case JSON_BOOL:
        buf_text(out, node->boolean ? "true" : "false");
        break;
    case JSON_INTEGER:
        buf_int(out, node->integer);
        break;
    case JSON_STRING:
        json_write_string(out, node->text);
        break;
    case JSON_NUMBER:
    case JSON_RAW:
        buf_slice(out, node->text);
        break;
    case JSON_ARRAY:
    case JSON_OBJECT:
        write_children(out, node);
        break;
    }
}
