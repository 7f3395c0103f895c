/* Keeps one row for each file that was ever registered. Its name is the SHA-256 of the file's
 * location_key, which may itself be too long, and its value is "v1 URI". */
#include "server/registered.h"

#include "base/digest.h"
#include "storage/alias.h"

static status key_of(call *c, const location *file, row_key *key, error *err) {
    digest sum;
    const char *name = NULL;
    TRY(location_key(c->scope, file->uri, &name, err));
    TRY_ALLOC(sha256(slice_of(name), &sum), err);
    *key = (row_key){"registered", text_copy(c->scope, digest_hex(&sum).text)};
    TRY_ALLOC(key->name, err);
    return OK;
}

status registered_contains(call *c, const location *file, bool *found, error *err) {
    row_key key;
    const char *value = NULL;
    TRY(key_of(c, file, &key, err));
    TRY(call_get(c, key, &value, err));
    *found = value != NULL;
    return OK;
}

status registered_add(call *c, const location *file, error *err) {
    bool found = false;
    row_change insert = {ROW_INSERT, .value = text_format(c->scope, "v1 %s", file->uri)};
    TRY_ALLOC(insert.value, err);
    TRY(registered_contains(c, file, &found, err));
    TRY(key_of(c, file, &insert.key, err));
    return found ? OK : call_change(c, insert, err);
}
