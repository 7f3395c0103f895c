/* The names of namespaces, tables and views, and the store's rows for them.
 *
 *   folder              name         value
 *   namespaces/PARENT   last level   its properties, as JSON
 *   objects/NAMESPACE   name         a pointer (versions.h); tables and views share the folder
 *   pending             file name    a metadata file that is not committed (pending.h)
 *   registered          SHA-256      a file that a table was registered from (registered.h)
 *   requests            WHO/KEY      the outcome under an idempotency key (idempotency.h)
 *   settings            token-key    what access tokens are signed with (auth.h) */
#ifndef ICEFENCE_SERVER_NAMES_H
#define ICEFENCE_SERVER_NAMES_H

#include "server/store/store.h"
#include "json/writer.h"

#define LEVEL_SEPARATOR "\x1f"

enum {
    MOST_NAME_BYTES = 255,
    MOST_NAMESPACE_LEVELS = 16,
    MOST_NAMESPACE_BYTES = 1024
};

/* The root has no levels and no row. */
typedef struct {
    text_list levels;
    const char *path;  /* the levels joined by LEVEL_SEPARATOR */
    const char *shown; /* joined by dots */
    row_key key;
    const char *namespace_folder; /* of its child namespaces */
    const char *object_folder;
} namespace_name;

typedef struct {
    namespace_name space;
    const char *shown;
    row_key key;
} object_name;

/* These refuse, with ERR_INVALID, names that are empty, too long or not UTF-8. */
status namespace_from_levels(arena *scope, const char *const *levels, size_t count,
                             namespace_name *out, error *err);
status namespace_from_path(arena *scope, const char *path, namespace_name *out, error *err);
status namespace_from_json(arena *scope, const json *object, namespace_name *out, error *err);
status object_in(arena *scope, const namespace_name *space, const char *name, object_name *out,
                 error *err);
status object_from_json(arena *scope, const json *identifier, object_name *out, error *err);

bool same_row(row_key a, row_key b);

/* Writes the levels, and then `child` unless it is NULL, as a JSON array. */
void namespace_write(json_writer *to, const char *key, const namespace_name *space,
                     const char *child);

/* Appends a slash and one path segment that resembles `name`, in letters, digits, _ and -. */
void name_as_segment(buf *out, const char *name);

#endif
