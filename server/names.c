/* Checks the names of namespaces, tables and views, and turns them into keys of the store's rows
 * and into segments of paths. names.h shows the layout. */
#include "server/names.h"

#include <ctype.h>

enum {
    MOST_SEGMENT_BYTES = 48
};

static status check_name(const char *what, const char *name, error *err) {
    if (!name || !*name || !utf8_valid(slice_of(name)))
        return FAIL(err, ERR_INVALID, "a %s must be non-empty UTF-8 text", what);
    if (strlen(name) > MOST_NAME_BYTES)
        return FAIL(err, ERR_INVALID, "a %s is over %d bytes long", what, MOST_NAME_BYTES);
    return OK;
}

/* On the path of every request, where text_format would be felt. */
static const char *joined(arena *scope, const char *a, const char *between, const char *b) {
    char *text = a ? arena_alloc(scope, strlen(a) + strlen(between) + strlen(b) + 1) : NULL;
    if (text)
        stpcpy(stpcpy(stpcpy(text, a), between), b);
    return text;
}

static status descend(arena *scope, namespace_name *space, const char *level, error *err) {
    TRY(check_name("namespace level", level, err));
    if (strstr(level, LEVEL_SEPARATOR))
        return FAIL(err, ERR_INVALID, "a namespace level cannot hold the separator 0x1F");
    bool is_first = space->levels.count == 0;
    space->key = (row_key){space->namespace_folder, level};
    space->path = joined(scope, space->path, is_first ? "" : LEVEL_SEPARATOR, level);
    space->shown = joined(scope, space->shown, is_first ? "" : ".", level);
    TRY_ALLOC(space->path && space->shown && text_list_add(scope, &space->levels, level), err);
    TRY_ALLOC(space->namespace_folder = joined(scope, "namespaces", "/", space->path), err);
    if (space->levels.count > MOST_NAMESPACE_LEVELS || strlen(space->path) > MOST_NAMESPACE_BYTES)
        return FAIL(err, ERR_INVALID, "a namespace has at most %d levels and %d bytes",
                    MOST_NAMESPACE_LEVELS, MOST_NAMESPACE_BYTES);
    return OK;
}

status namespace_from_levels(arena *scope, const char *const *levels, size_t count,
                             namespace_name *out, error *err) {
    *out = (namespace_name){.path = "", .shown = "", .namespace_folder = "namespaces/"};
    for (size_t i = 0; i < count; i++)
        TRY(descend(scope, out, levels[i], err));
    TRY_ALLOC(out->object_folder = joined(scope, "objects", "/", out->path), err);
    return OK;
}

status namespace_from_path(arena *scope, const char *path, namespace_name *out, error *err) {
    const char *levels[MOST_NAMESPACE_LEVELS + 1];
    size_t count = 0;
    char *rest = text_copy(scope, path);
    TRY_ALLOC(rest, err);
    while (*path && rest && count < COUNT_OF(levels))
        levels[count++] = strsep(&rest, LEVEL_SEPARATOR);
    return namespace_from_levels(scope, levels, count, out, err);
}

status namespace_from_json(arena *scope, const json *object, namespace_name *out, error *err) {
    const char *levels[MOST_NAMESPACE_LEVELS + 1];
    size_t count = 0;
    json *list = NULL;
    TRY(json_get_array(object, "namespace", JSON_REQUIRED, &list, err));
    for (const json *level = json_first(list); level && count < COUNT_OF(levels);
         level = level->next)
        levels[count++] = json_text(level);
    if (count == 0)
        return FAIL(err, ERR_INVALID, "a namespace needs at least one level");
    return namespace_from_levels(scope, levels, count, out, err);
}

status object_in(arena *scope, const namespace_name *space, const char *name, object_name *out,
                 error *err) {
    TRY(check_name("table or view name", name, err));
    *out =
        (object_name){*space, joined(scope, space->shown, ".", name), {space->object_folder, name}};
    TRY_ALLOC(out->shown, err);
    return OK;
}

status object_from_json(arena *scope, const json *identifier, object_name *out, error *err) {
    namespace_name space;
    TRY(namespace_from_json(scope, identifier, &space, err));
    return object_in(scope, &space, json_text(json_get(identifier, "name")), out, err);
}

bool same_row(row_key a, row_key b) {
    return text_equal(a.folder, b.folder) && text_equal(a.name, b.name);
}

void namespace_write(json_writer *to, const char *key, const namespace_name *space,
                     const char *child) {
    json_begin_array(to, key);
    for (size_t i = 0; i < space->levels.count; i++)
        json_put_text(to, NULL, space->levels.items[i]);
    json_put_optional_text(to, NULL, child);
    json_end_array(to);
}

void name_as_segment(buf *out, const char *name) {
    buf_char(out, '/');
    for (size_t i = 0; name[i] && i < MOST_SEGMENT_BYTES; i++) {
        unsigned char c = (unsigned char)name[i];
        bool is_plain = (c < 0x80 && isalnum(c)) || c == '-';
        buf_append(out, is_plain ? &name[i] : "_", 1);
    }
}
