/* Writes a JSON value in one canonical form, so that equal values give equal text. That text is
 * not JSON and is never shown or stored. It is the key under which a hash table finds a schema,
 * spec or sort order that the table already has. */
#include "server/edit/actions.h"

#include <stdlib.h>

static int compare_names(const void *a, const void *b) {
    const json *x = *(const json *const *)a, *y = *(const json *const *)b;
    return x->key_size == y->key_size  ? memcmp(x->key, y->key, x->key_size)
           : x->key_size < y->key_size ? -1
                                       : 1;
}

static void write_object(buf *out, const json *object) {
    const json **members = NEW_ARRAY(out->scope, const json *, object->count);
    if (!members) {
        out->failure = ERR_MEMORY;
        return;
    }
    size_t count = 0;
    JSON_EACH (member, object)
        members[count++] = member;
    qsort(members, count, sizeof *members, compare_names);
    buf_char(out, '{');
    for (size_t i = 0; i < count; i++) {
        json_write_string(out, (slice){members[i]->key, members[i]->key_size});
        identity_write(out, members[i]);
    }
    buf_char(out, '}');
}

void identity_write(buf *out, const json *node) {
    if (json_is(node, JSON_OBJECT)) {
        write_object(out, node);
    } else if (json_is(node, JSON_ARRAY)) {
        buf_char(out, '[');
        JSON_EACH (element, node)
            identity_write(out, element);
        buf_char(out, ']');
    } else if (node) {
        json_write(out, node);
    }
    buf_char(out, ',');
}

status identity_entry(arena *scope, map *table, part_identity *write, const json *node,
                      map_entry **entry, error *err) {
    SCRATCH(work);
    buf text = buf_make(&work, DOCUMENT_MOST_BYTES);
    write(&text, node);
    TRY(buf_check(&text, "the metadata", err));
    slice key = buf_contents(&text);
    if ((*entry = map_find(table, key)))
        return OK;
    TRY_ALLOC((key.data = slice_copy(scope, key)) && (*entry = map_insert(scope, table, key)), err);
    return OK;
}
