/* What the SQLite and PostgreSQL stores share: collecting the rows of a result. */
#include "server/store/store.h"

status row_list_add(arena *scope, row_list *rows, const char *folder, const char *name,
                    const char *value, error *err) {
    TRY_ALLOC(folder && name && value, err);
    store_row copy = {{text_copy(scope, folder), text_copy(scope, name)}, text_copy(scope, value)};
    TRY_ALLOC(copy.key.folder && copy.key.name && copy.value, err);
    store_row *row = VECTOR_PUSH(scope, rows);
    TRY_ALLOC(row, err);
    *row = copy;
    return OK;
}
