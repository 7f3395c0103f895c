#include "storage/location.h"

#include "base/buf.h"

#include <strings.h>

static const struct {
    const char *prefix;
    store_kind store;
} spellings[] = {{"s3://", STORE_S3},     {"s3a://", STORE_S3},  {"s3n://", STORE_S3},
                 {"gs://", STORE_GCS},    {"gcs://", STORE_GCS}, {"file://localhost/", STORE_FILE},
                 {"file:///", STORE_FILE}};

static const char *const schemes[] = {
    [STORE_FILE] = "file://", [STORE_S3] = "s3://", [STORE_GCS] = "gs://"};

static status split_scheme(const char *text, store_kind *store, const char **rest, error *err) {
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        size_t size = strlen(spellings[i].prefix);
        if (strncasecmp(text, spellings[i].prefix, size) == 0) {
            *store = spellings[i].store;
            *rest = text + size;
            return OK;
        }
    }
    bool is_file = strncasecmp(text, "file:/", 6) == 0;
    if (is_file && text[6] == '/')
        return FAIL(err, ERR_UNSUPPORTED, "the location %s names another host", text);
    if (is_file || text[0] == '/') {
        *store = STORE_FILE;
        *rest = strchr(text, '/') + 1;
        return OK;
    }
    size_t size = strcspn(text, ":/");
    if (text[size] == ':')
        return FAIL(err, ERR_UNSUPPORTED,
                    "the storage scheme '%.*s' is not supported (only s3, gs and file are)",
                    (int)size, text);
    return FAIL(err, ERR_INVALID, "the location '%s' is not an absolute path or URI", text);
}

/* Empty segments are part of an object's key, but mean nothing in a local path. */
static bool write_segments(buf *uri, const char *rest, bool is_local) {
    while (rest[strspn(rest, "/")]) {
        slice segment = {rest, strcspn(rest, "/")};
        rest += segment.size + (rest[segment.size] == '/');
        bool is_dot = slice_equal(segment, slice_of("."));
        if (slice_equal(segment, slice_of("..")) || (is_dot && !is_local))
            return false;
        if (is_local && (is_dot || segment.size == 0))
            continue;
        buf_char(uri, '/');
        buf_slice(uri, segment);
    }
    return true;
}

status location_parse(arena *scope, const char *text, location *out, error *err) {
    if (strnlen(text, LOCATION_MOST_BYTES + 1) > LOCATION_MOST_BYTES)
        return FAIL(err, ERR_LIMIT, "the location %.80s... is over %d bytes long", text,
                    LOCATION_MOST_BYTES);
    const char *rest = NULL;
    TRY(split_scheme(text, &out->store, &rest, err));
    bool is_local = out->store == STORE_FILE;
    slice bucket = {rest, is_local ? 0 : strcspn(rest, "/")};
    if (!is_local) {
        /* A bucket's name becomes part of a host name. */
        size_t valid = strspn(rest, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                    "0123456789._-");
        if (bucket.size == 0 || valid < bucket.size || rest[0] == '.')
            return FAIL(err, ERR_INVALID, "the location %s has no valid bucket name", text);
        rest += bucket.size + (rest[bucket.size] == '/');
    }

    buf uri = buf_make(scope, strlen(text) + sizeof "file:///");
    buf_text(&uri, schemes[out->store]);
    buf_slice(&uri, bucket);
    size_t path_start = uri.size;
    if (!write_segments(&uri, rest, is_local))
        return FAIL(err, ERR_DENIED, "the location %s has a '..' or '.' segment", text);
    if (is_local && uri.size == path_start)
        buf_char(&uri, '/');
    TRY(buf_finish(&uri, "the location", &out->uri, err));
    out->path = out->uri + path_start + (!is_local && uri.size > path_start);
    TRY_ALLOC(out->bucket = is_local ? "" : slice_copy(scope, bucket), err);
    return OK;
}

status location_parse_list(arena *scope, const char *text, location_list *out, error *err) {
    text_list pieces = {0};
    TRY_ALLOC(text_split(scope, text, ',', &pieces), err);
    for (size_t i = 0; i < pieces.count; i++) {
        location *slot = VECTOR_PUSH(scope, out);
        TRY_ALLOC(slot, err);
        TRY(location_parse(scope, pieces.items[i], slot, err));
    }
    return OK;
}

status location_join(arena *scope, const location *folder, const char *name, location *out,
                     error *err) {
    const char *text = text_format(scope, "%s/%s", folder->uri, name);
    TRY_ALLOC(text, err);
    return location_parse(scope, text, out, err);
}

const char *location_below(const location *folder, const location *inner) {
    size_t size = strlen(folder->uri);
    if (strncmp(folder->uri, inner->uri, size) != 0)
        return NULL;
    const char *rest = inner->uri + size;
    if (*rest == '\0' || folder->uri[size - 1] == '/')
        return rest;
    return *rest == '/' ? rest + 1 : NULL;
}

bool location_same_bucket(const location *a, const location *b) {
    return a->store == b->store && text_equal(a->bucket, b->bucket);
}
