/* Adds and checks the version of stored JSON. Files are read whole and replaced whole, so a reader
 * needs no lock. */
#include "json/state_file.h"

#include "base/file.h"

#include <inttypes.h>

static status check_version(const state_format *format, const json *root, error *err) {
    int64_t version = 0;
    TRY(json_get_int64(root, "version", JSON_REQUIRED, &version, err));
    if (version != format->version)
        return FAIL(err, ERR_UNSUPPORTED,
                    "it has format version %" PRId64 ", from a newer icefence; upgrade this one",
                    version);
    return OK;
}

status state_parse(arena *scope, const state_format *format, slice text, json **root, error *err) {
    TRY(json_parse(scope, text, root, err));
    return check_version(format, *root, err);
}

status state_file_read(arena *scope, const state_format *format, const char *path, json **root,
                       error *err) {
    slice text;
    TRY(file_read(scope, path, format->most_bytes, &text, err));
    TRY_IN(json_parse_padded(scope, text, NULL, root, err), err, "%s", path);
    TRY_IN(check_version(format, *root, err), err, "%s", path);
    return OK;
}

json_writer state_begin(arena *scope, const state_format *format, buf *text) {
    *text = buf_make(scope, format->most_bytes);
    json_writer to = {.out = text};
    json_begin_object(&to, NULL);
    json_put_int(&to, "version", format->version);
    return to;
}

status state_end(json_writer *to, const state_format *format, const char **text, error *err) {
    json_end_object(to);
    return buf_finish(to->out, format->name, text, err);
}

status state_file_end(json_writer *to, const state_format *format, error *err) {
    json_end_object(to);
    buf_char(to->out, '\n');
    return buf_check(to->out, format->name, err);
}

status state_file_write(json_writer *to, const state_format *format, const char *path, error *err) {
    TRY(state_file_end(to, format, err));
    return file_replace(path, buf_contents(to->out), err);
}
