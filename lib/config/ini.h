/* The lines of an INI file, however it was saved: any line ending, a BOM, UTF-16, stray spaces. */
#ifndef ICEFENCE_CONFIG_INI_H
#define ICEFENCE_CONFIG_INI_H

#include "base/buf.h"

typedef struct {
    int number;
    slice section; /* what is between the brackets; `data` is NULL on a key's line */
    slice key;
    slice value; /* trimmed, with any quotes and comment still in it */
} ini_line;

typedef status (*ini_visitor)(void *context, const ini_line *line, error *err);

/* Visits every section and key. Errors are prefixed with the path and line number, and never quote
 * the line. */
status ini_walk(const char *path, slice text, ini_visitor visit, void *context, error *err);

/* The value without surrounding quotes. With `may_have_comment`, it also loses a ; or # that stands
 * after a space, and the rest of the line; a quoted value may always have such a comment. */
slice ini_value(slice value, bool may_have_comment);

/* Appends a line that reads back as this key and value. Refuses a value of several lines. */
status ini_write(buf *out, const char *key, const char *value, error *err);

/* Cuts the first line, with any ending, off `*text`, and returns it without that ending. */
slice text_take_line(slice *text);

/* A text file as UTF-8 without a BOM. */
status text_decode_file(arena *scope, slice contents, slice *text, error *err);

#endif
