/* Paths are treated as plain text here, as ClickHouse treats them. Nothing is opened by a key. */
#include "gateway/derive/object_key.h"

#include "table/gateway_pin.h"

#include <inttypes.h>

const char *shown_location(arena *scope, slice path) {
    char *text = slice_copy(scope, path);
    if (!text)
        return NULL;
    size_t size = strcspn(text, "/"); /* the scheme, if there is one */
    size += strspn(text + size, "/");
    text[size + strcspn(text + size, "/")] = '\0';
    return text;
}

bool is_below(const char *base, slice path) {
    size_t size = strlen(base);
    return path.size > size && memcmp(path.data, base, size) == 0 && path.data[size] == '/';
}

static const char *bucket_and_key(const location *where) {
    const char *rest = strchr(where->uri, '/');
    return rest + strspn(rest, "/");
}

status appended_path(arena *scope, const char *base, const manifest_file *row,
                     const location *where, const char **out, error *err) {
    *out = text_format(scope, "%s/" APPENDED_FOLDER "/%" PRId64 "/%" PRId64 "/%s", base,
                       row->added_snapshot_id, row->sequence_number, bucket_and_key(where));
    TRY_ALLOC(*out, err);
    return OK;
}

status shown_path(arena *scope, const char *base, const char *path, const location *where,
                  const char **out, error *err) {
    *out = path;
    if (is_below(base, slice_of(path)))
        return OK;
    fingerprint whole;
    TRY(fingerprint_of(slice_of(path), &whole, err));
    TRY_ALLOC(*out = text_format(scope, "%s/" ELSEWHERE_FOLDER "/%s/%s", base, whole.text,
                                 bucket_and_key(where)),
              err);
    return OK;
}

const char *object_key(arena *scope, const char *rest) {
    rest += strspn(rest, "/");
    char *key = text_copy(scope, rest), *end = key;
    for (const char *at = rest; key && *at; at++)
        if (at[0] != '/' || at[1] != '/')
            *end++ = *at;
    if (key)
        *end = '\0';
    return key;
}

status object_key_check(const char *path, const char *other_path, error *err) {
    if (text_equal(path, other_path))
        return OK;
    return FAIL(err, ERR_UNSUPPORTED, "ClickHouse cannot tell %.400s from %.400s; rename one", path,
                other_path);
}
