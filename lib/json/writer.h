/* Writes JSON into a buffer one value at a time, without building a tree. The writer places the
 * commas and escapes keys and texts. A failure is remembered by the buffer, so one buf_check at the
 * end covers every call.
 *
 *     json_writer to = {.out = &text};
 *     json_begin_object(&to, NULL);
 *     json_put_int(&to, "code", 404);
 *     json_end_object(&to);
 *
 * `key` names the member inside an object, and is NULL inside an array and at the top. */
#ifndef ICEFENCE_JSON_WRITER_H
#define ICEFENCE_JSON_WRITER_H

#include "json/json.h"

typedef struct {
    buf *out;
    bool needs_comma; /* the open object or array already has a value */
} json_writer;

void json_begin_object(json_writer *to, const char *key);
void json_end_object(json_writer *to);
void json_begin_array(json_writer *to, const char *key);
void json_end_array(json_writer *to);

/* A NULL text is written as null by json_put_text, and left out by json_put_optional_text. */
void json_put_text(json_writer *to, const char *key, const char *text);
void json_put_optional_text(json_writer *to, const char *key, const char *text);

void json_put_slice(json_writer *to, const char *key, slice text);
void json_put_texts(json_writer *to, const char *key, const text_list *texts);
void json_put_int(json_writer *to, const char *key, int64_t number);
void json_put_bool(json_writer *to, const char *key, bool flag);

/* A NULL node is written as null. */
void json_put_node(json_writer *to, const char *key, const json *node);

/* Copies one value that is JSON already. It is not checked. */
void json_put_raw(json_writer *to, const char *key, slice value);

/* Writes what goes before a value. The caller supplies the value: in pieces appended to the buffer,
 * or, to avoid copying it, as a separate part of the output. It is inline because the catalog
 * calls it for every snapshot of a table in every commit. */
static inline void json_put_key(json_writer *to, const char *key) {
    if (to->needs_comma)
        buf_char(to->out, ',');
    to->needs_comma = true;
    if (key) {
        json_write_string(to->out, slice_of(key));
        buf_char(to->out, ':');
    }
}

/* Puts the next value, which must follow, on a line of its own. */
void json_break_line(json_writer *to);

#endif
