/* * and ? match within one name, and ** matches any number of folders. As in a shell, no wildcard
 * matches a dot at the start of a name. */
#include "ingest/pattern.h"

typedef struct {
    arena *scope;
    const location *root;
    const char *rest; /* of the pattern, below the root */
    location_list *files;
} search;

static const char *next_character(const char *text) {
    for (text++; (*text & 0xc0) == 0x80;)
        text++;
    return text;
}

static bool at_name_end(const char *text) {
    return *text == '\0' || *text == '/';
}

static bool name_matches(const char *pattern, const char *name) {
    if (*name == '.' && *pattern != '.')
        return false;
    const char *after_star = NULL;
    const char *retry_at = NULL;
    while (!at_name_end(name)) {
        if (*pattern == '*') {
            after_star = ++pattern;
            retry_at = name;
        } else if (*pattern == '?' || *pattern == *name) {
            name = *pattern++ == '?' ? next_character(name) : name + 1;
        } else if (after_star) {
            pattern = after_star;
            name = retry_at = next_character(retry_at);
        } else {
            return false;
        }
    }
    return at_name_end(pattern + strspn(pattern, "*"));
}

static bool path_matches(const char *pattern, const char *path) {
    for (;;) {
        const char *pattern_end = strchr(pattern, '/');
        const char *name_end = strchr(path, '/');
        if (text_equal(pattern, "**"))
            return *path != '.' && !strstr(path, "/.");
        if (text_starts_with(pattern, "**/")) {
            if (path_matches(pattern_end + 1, path))
                return true;
            if (!name_end || *path == '.')
                return false;
        } else if (!name_matches(pattern, path)) {
            return false;
        } else if (!pattern_end || !name_end) {
            return !pattern_end && !name_end;
        } else {
            pattern = pattern_end + 1;
        }
        path = name_end + 1;
    }
}

static status add_file(arena *scope, const char *uri, location_list *files, error *err) {
    if (files->count == BATCH_MOST_FILES)
        return FAIL(err, ERR_LIMIT, "a batch may have at most %d files", BATCH_MOST_FILES);
    location *file = VECTOR_PUSH(scope, files);
    TRY_ALLOC(file, err);
    return location_parse(scope, uri, file, err);
}

static status on_file(void *context, const stored_file *file, error *err) {
    search *found = context;
    const char *below = location_below(found->root, &file->where);
    if (!below || !*below || !path_matches(found->rest, below))
        return OK;
    return add_file(found->scope, file->where.uri, found->files, err);
}

status pattern_root(arena *scope, const location *pattern, location *root, error *err) {
    const char *end = strpbrk(pattern->path, "*?");
    *root = *pattern;
    if (!end)
        return OK;
    const char *deep = strstr(end, "**");
    if (deep && (deep[-1] != '/' || !at_name_end(deep + 2) || strstr(deep + 1, "**")))
        return FAIL(err, ERR_INVALID, "in %s, ** must be a whole level and come only once",
                    pattern->uri);
    while (end[-1] != '/')
        end--;
    const char *folder = slice_copy(scope, (slice){pattern->uri, (size_t)(end - pattern->uri)});
    TRY_ALLOC(folder, err);
    return location_parse(scope, folder, root, err);
}

status pattern_expand(arena *scope, const storage *store, const location *pattern,
                      location_list *files, error *err) {
    location root;
    TRY(pattern_root(scope, pattern, &root, err));
    search found = {scope, &root, location_below(&root, pattern), files};
    if (!found.rest || !*found.rest)
        return add_file(scope, pattern->uri, files, err);
    size_t before = files->count;
    TRY(storage_list(store, &root, on_file, &found, err));
    if (files->count == before)
        return FAIL(err, ERR_NOT_FOUND, "no file matches %s", pattern->uri);
    return OK;
}
