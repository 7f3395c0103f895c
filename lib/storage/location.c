/* Parses and compares locations. The drivers say which schemes there are. */
#include "storage/location.h"

#include "storage/driver.h"

#include <ctype.h>
#include <strings.h>

bool storage_find_scheme(const char *text, store_kind *kind, const char **rest) {
    for (size_t i = 0; i < STORE_KINDS; i++) {
        for (const char *const *prefix = storage_drivers[i]->spellings; *prefix; prefix++) {
            if (tolower((unsigned char)*text) == **prefix &&
                strncasecmp(text, *prefix, strlen(*prefix)) == 0) {
                *kind = (store_kind)i;
                *rest = text + strlen(*prefix);
                return true;
            }
        }
    }
    return false;
}

static status refuse_scheme(slice scheme, error *err) {
    SCRATCH(scope);
    buf known = buf_make(&scope, KIB);
    for (size_t i = STORE_FILE + 1; i < STORE_KINDS; i++) {
        const char *name = storage_drivers[i]->scheme;
        buf_format(&known, "%s%.*s", known.size ? ", " : "", (int)strcspn(name, ":"), name);
    }
    return FAIL(err, ERR_UNSUPPORTED,
                "the storage scheme '%.*s' is not supported (only %s and file are)",
                SLICE_ARGS(scheme), buf_contents(&known).data);
}

static status split_scheme(const char *text, store_kind *store, const char **rest, error *err) {
    if (storage_find_scheme(text, store, rest))
        return OK;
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
        return refuse_scheme((slice){text, size}, err);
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

bool storage_is_host_name(slice name) {
    size_t valid = strspn(name.data, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                     "0123456789._-");
    return name.size > 0 && valid >= name.size && name.data[0] != '.';
}

status location_parse(arena *scope, const char *text, location *out, error *err) {
    if (strnlen(text, LOCATION_MOST_BYTES + 1) > LOCATION_MOST_BYTES)
        return FAIL(err, ERR_LIMIT, "the location %.80s... is over %d bytes long", text,
                    LOCATION_MOST_BYTES);
    const char *rest = NULL;
    TRY(split_scheme(text, &out->store, &rest, err));
    bool is_local = !storage_drivers[out->store]->has_buckets;
    slice bucket = {rest, is_local ? 0 : strcspn(rest, "/")};
    if (!is_local) {
        const storage_driver *driver = storage_drivers[out->store];
        if (!(driver->is_bucket ? driver->is_bucket : storage_is_host_name)(bucket))
            return FAIL(err, ERR_INVALID, "the location %s has no valid %s", text,
                        driver->bucket_form ? driver->bucket_form : "bucket name");
        rest += bucket.size + (rest[bucket.size] == '/');
    }

    buf uri = buf_make(scope, strlen(text) + sizeof "file:///");
    buf_text(&uri, storage_drivers[out->store]->scheme);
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
