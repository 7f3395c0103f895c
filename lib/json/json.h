/* An editable JSON tree in an arena. Integers keep all 64 bits, and other numbers their text. */
#ifndef ICEFENCE_JSON_JSON_H
#define ICEFENCE_JSON_JSON_H

#include "base/buf.h"
#include "base/pairs.h"

enum {
    JSON_MOST_DEPTH = 128,
    JSON_MOST_VALUES = 16 * 1000 * 1000
};

typedef enum {
    JSON_NULL,
    JSON_BOOL,
    JSON_INTEGER,
    JSON_NUMBER, /* not an int64_t; `text` is as written */
    JSON_STRING,
    JSON_ARRAY,
    JSON_OBJECT,
    JSON_RAW, /* `text` is JSON that was not parsed, and is written back as it is */
} json_type;

typedef struct json json;
struct json {
    json_type type;
    uint32_t key_size;
    const char *key; /* NUL-terminated; NULL outside an object */
    json *next;
    union {
        bool boolean;
        int64_t integer;
        slice text; /* NUL-terminated, except JSON_RAW's; a string may also contain NULs */
        struct {
            json *first;
            json *last;
            size_t count;
        };
    };
};

/* The elements or members of `parent`, which may be NULL or a scalar. */
#define JSON_EACH(child, parent)                                                                   \
    for (json * (child) = json_first(parent); (child); (child) = (child)->next)

static inline bool json_is(const json *node, json_type type) {
    return node && node->type == type;
}

static inline json *json_first(const json *node) {
    return json_is(node, JSON_ARRAY) || json_is(node, JSON_OBJECT) ? node->first : NULL;
}

static inline size_t json_count(const json *node) {
    return json_first(node) ? node->count : 0;
}

/* Parsing. The root must be an object or an array. Fails with ERR_MALFORMED or ERR_LIMIT. */

status json_parse(arena *scope, slice text, json **root, error *err);

/* Parses without copying `text`, which must be padded like a buf's contents (as file, storage and
 * HTTP bodies and JSON_RAW texts from here are) and must outlive the tree. Containers at one of
 * `raw_paths` become JSON_RAW, checked only for matching brackets. `raw_paths` is NULL or ends with
 * NULL; a path is member names joined by dots, with * for any member or element. */
status json_parse_padded(arena *scope, slice text, const char *const *raw_paths, json **root,
                         error *err);

/* Parses a JSON_RAW node from json_parse_padded; gives any other node, or NULL, back unchanged. */
status json_expand(arena *scope, const json *node, const json **expanded, error *err);

/* Reading. Every function accepts a NULL node. Of repeated members the last counts. */

json *json_member(const json *object, const char *key);

/* As json_member, but a JSON null counts as missing. */
json *json_get(const json *object, const char *key);

/* NULL unless the node is a string without NULs. */
const char *json_text(const json *node);

typedef enum {
    JSON_OPTIONAL, /* if the member is missing or null, the result keeps its value */
    JSON_REQUIRED,
} json_need;

/* These fail with ERR_MALFORMED, naming the member. */
status json_get_text(const json *object, const char *key, json_need need, const char **text,
                     error *err);
status json_get_int64(const json *object, const char *key, json_need need, int64_t *number,
                      error *err);
status json_get_int32(const json *object, const char *key, json_need need, int32_t *number,
                      error *err);
status json_get_bool(const json *object, const char *key, json_need need, bool *flag, error *err);
status json_get_array(const json *object, const char *key, json_need need, json **array,
                      error *err);
status json_get_object(const json *object, const char *key, json_need need, json **member,
                       error *err);

/* Appends an object's string, integer and boolean members as text. */
status json_to_pairs(arena *scope, const json *object, pairs *list, error *err);

/* Objects are equal in any member order. */
bool json_equal(const json *a, const json *b);

/* Building. Constructors return NULL when memory runs out, and json_set and json_push return false
 * when given NULL, so a chain of them joined by && needs one TRY_ALLOC. Keys and texts are
 * borrowed. A node has one parent: link a json_clone of one that already has. */

json *json_new(arena *scope, json_type type);
json *json_new_bool(arena *scope, bool flag);
json *json_new_int(arena *scope, int64_t number);
json *json_new_text(arena *scope, const char *text);
json *json_new_raw(arena *scope, slice text);
json *json_from_pairs(arena *scope, const pairs *list);

/* Copies the nodes, and borrows their keys and texts. */
json *json_clone(arena *scope, const json *node);

/* Replaces the member in place, or appends it. */
bool json_set(json *object, const char *key, json *value);
bool json_push(json *array, json *value);

void json_remove(json *object, const char *key);

/* Removes the children for which `keep` is false. */
void json_filter(json *parent, bool (*keep)(const json *child, void *context), void *context);

/* Writing, without spaces. Bytes that are not UTF-8 become U+FFFD. */

void json_write(buf *out, const json *node);
void json_write_string(buf *out, slice text);

#endif
