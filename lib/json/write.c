/* Turns values into JSON text, both for the streaming writer and for whole trees. Runs of bytes
 * that need no escape are copied in one piece. */
#include "json/writer.h"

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

void json_break_line(json_writer *to) {
    buf_text(to->out, to->needs_comma ? ",\n" : "\n");
    to->needs_comma = false;
}

static void begin_container(json_writer *to, const char *key, char bracket) {
    json_put_key(to, key);
    buf_char(to->out, bracket);
    to->needs_comma = false;
}

static void end_container(json_writer *to, char bracket) {
    buf_char(to->out, bracket);
    to->needs_comma = true;
}

void json_begin_object(json_writer *to, const char *key) {
    begin_container(to, key, '{');
}

void json_end_object(json_writer *to) {
    end_container(to, '}');
}

void json_begin_array(json_writer *to, const char *key) {
    begin_container(to, key, '[');
}

void json_end_array(json_writer *to) {
    end_container(to, ']');
}

void json_put_text(json_writer *to, const char *key, const char *text) {
    if (text)
        json_put_slice(to, key, slice_of(text));
    else
        json_put_node(to, key, NULL);
}

void json_put_optional_text(json_writer *to, const char *key, const char *text) {
    if (text)
        json_put_slice(to, key, slice_of(text));
}

void json_put_slice(json_writer *to, const char *key, slice text) {
    json_put_key(to, key);
    json_write_string(to->out, text);
}

void json_put_texts(json_writer *to, const char *key, const text_list *texts) {
    json_begin_array(to, key);
    for (size_t i = 0; i < texts->count; i++)
        json_put_text(to, NULL, texts->items[i]);
    json_end_array(to);
}

void json_put_int(json_writer *to, const char *key, int64_t number) {
    json_put_key(to, key);
    buf_int(to->out, number);
}

void json_put_bool(json_writer *to, const char *key, bool flag) {
    json_put_raw(to, key, slice_of(flag ? "true" : "false"));
}

void json_put_node(json_writer *to, const char *key, const json *node) {
    json_put_key(to, key);
    json_write(to->out, node);
}

void json_put_raw(json_writer *to, const char *key, slice value) {
    json_put_key(to, key);
    buf_slice(to->out, value);
}

static void write_children(buf *out, const json *parent) {
    bool is_object = parent->type == JSON_OBJECT;
    json_writer to = {.out = out};
    begin_container(&to, NULL, is_object ? '{' : '[');
    JSON_EACH (child, parent) {
        json_put_key(&to, NULL);
        if (is_object) { /* a parsed key may hold NULs, so it is not a C string */
            json_write_string(out, (slice){child->key, child->key_size});
            buf_char(out, ':');
        }
        json_write(out, child);
    }
    end_container(&to, is_object ? '}' : ']');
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
