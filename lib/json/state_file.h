/* Reads and writes the JSON that icefence keeps between runs: the files of the state folder, and
 * the follower's cursors in ClickHouse. Each is an object whose first member is "version". One with
 * another version is refused, so that an older program never acts on what it half understands. */
#ifndef ICEFENCE_JSON_STATE_FILE_H
#define ICEFENCE_JSON_STATE_FILE_H

#include "json/writer.h"

typedef struct {
    const char *name; /* for messages, as in "the mark" */
    int version;
    size_t most_bytes;
} state_format;

/* Both fail with ERR_MALFORMED for damage and ERR_UNSUPPORTED for another version. A missing file
 * is ERR_NOT_FOUND. */
status state_parse(arena *scope, const state_format *format, slice text, json **root, error *err);
status state_file_read(arena *scope, const state_format *format, const char *path, json **root,
                       error *err);

/* Makes `text` and opens the object in it. Add the members through the result, and then call one of
 * the functions below. */
json_writer state_begin(arena *scope, const state_format *format, buf *text);

/* Closes the object, for state that is kept outside a file. */
status state_end(json_writer *to, const state_format *format, const char **text, error *err);

/* Closes the object and its line, which makes the text what a file holds. */
status state_file_end(json_writer *to, const state_format *format, error *err);

/* state_file_end, and then replaces the file atomically and durably. */
status state_file_write(json_writer *to, const state_format *format, const char *path, error *err);

#endif
