/* Keeps the rows of pending metadata files, and runs the sweep that deletes the files of commits
 * that never finished. pending.h has the protocol.
 *
 * Stored form: the row's value is "reserved FILE" or, once abandoned, "doomed FILE". One more row
 * holds the identity of the store in which the reservations were made. */
#include "server/pending.h"

#include "base/os.h"
#include "base/trace.h"

enum {
    SWEEP_BATCH = 500,
    SWEEP_FILE_MS = 10000,
    NEXT_TURN_MS = 5 * 60 * 1000
};

static const char folder[] = "pending";
static const row_key origin_key = {"sweep", "origin"};
static const char reserved[] = "reserved ", abandoned[] = "doomed ";

/* Our file names hold a UUID, so they are keys by themselves. */
static row_key key_of(const char *file) {
    const char *slash = strrchr(file, '/');
    return (row_key){folder, slash ? slash + 1 : file};
}

status pending_reserve(call *c, const char *file, row_change *change, error *err) {
    *change =
        (row_change){ROW_INSERT, key_of(file), NULL, text_format(c->scope, "%s%s", reserved, file),
                     os->wall_ms() + c->server->settings.sweep_after_ms};
    TRY_ALLOC(change->value, err);
    return OK;
}

status pending_commit(call *c, const char *file, row_change *change, error *err) {
    TRY(pending_reserve(c, file, change, err));
    *change = (row_change){ROW_DELETE, change->key, .expected = change->value};
    return OK;
}

status pending_require_none(call *c, const char *file, error *err) {
    const char *value = NULL;
    TRY(call_get(c, key_of(file), &value, err));
    return value ? FAIL(err, ERR_INVALID, "%s is from a commit that did not finish", file) : OK;
}

/* Looks first: most reserved names were never written, and a versioned bucket would store a marker
 * for each deletion. */
static status delete_file(server *catalog, const char *file, error *err) {
    SCRATCH(work);
    storage files = catalog->settings.files;
    files.due = deadline_in(SWEEP_FILE_MS);
    location where;
    stored_file info;
    TRY(storage_locate(&work, &files, file, &where, err));
    status found = storage_stat(&files, &where, &info, err);
    if (found == ERR_NOT_FOUND)
        return OK;
    TRY(storage_delete(&files, &where, err));
    TRACE("sweep", "deleted %s, which was never committed", where.uri);
    catalog->metrics.swept_files++;
    return OK;
}

void pending_discard(call *c, const char *file) {
    error err;
    if (delete_file(c->server, file, &err) != OK)
        server_log(c->server, "sweep", err.message);
}

static const char *file_of(const store_row *row) {
    const char *space = strchr(row->value, ' ');
    return space ? space + 1 : "";
}

static bool is_pending(const store_row *row) {
    return text_equal(row->key.folder, folder);
}

/* Also puts off the rows' next turn, so that a file that will not go away blocks no other. */
static status mark_abandoned(server *catalog, arena *scope, const row_list *rows, error *err) {
    catalog_store *store = catalog->settings.store;
    row_change *changes = NEW_ARRAY(scope, row_change, rows->count);
    size_t count = 0;
    TRY_ALLOC(changes, err);
    for (const store_row *row = rows->items; row < rows->items + rows->count; row++) {
        if (!is_pending(row))
            continue;
        const char *value = text_format(scope, "%s%s", abandoned, file_of(row));
        TRY_ALLOC(value, err);
        changes[count++] =
            (row_change){ROW_REPLACE, row->key, row->value, value, os->wall_ms() + NEXT_TURN_MS};
    }
    return count ? store->apply(store, changes, count, err) : OK;
}

/* A row is removed only on its second turn, since a stalled server may write the file after the
 * first deletion. */
static status sweep_rows(server *catalog, arena *scope, const row_list *rows, bool are_due,
                         error *err) {
    catalog_store *store = catalog->settings.store;
    row_change *changes = NEW_ARRAY(scope, row_change, rows->count);
    size_t count = 0;
    TRY_ALLOC(changes, err);
    TRY(mark_abandoned(catalog, scope, rows, err));
    bool reachable = true;
    for (const store_row *row = rows->items; row < rows->items + rows->count; row++) {
        if (is_pending(row) && !reachable)
            continue;
        status result = is_pending(row) ? delete_file(catalog, file_of(row), err) : OK;
        if (result != OK)
            server_log(catalog, "sweep", err->message);
        else if (are_due && !text_starts_with(row->value, reserved))
            changes[count++] = (row_change){ROW_DELETE, row->key, .expected = row->value};
        reachable &= result != ERR_TIMEOUT && result != ERR_UNAVAILABLE;
    }
    return count ? store->apply(store, changes, count, err) : OK;
}

void pending_abandon(call *c, const char *file) {
    error err;
    store_row row = {key_of(file), text_format(c->scope, "%s%s", reserved, file)};
    if (row.value)
        sweep_rows(c->server, c->scope, &(row_list){.items = &row, .count = 1}, false, &err);
}

/* A backup has reservations whose files the original may have committed since. So their rows go and
 * their files stay. A commit that is under way on this store loses its swap, and tries again. */
static status forget_inherited_rows(catalog_store *store, error *err) {
    SCRATCH(work);
    const char *identity = NULL, *origin = NULL;
    TRY(store->identify(store, &work, &identity, err));
    TRY(store->get(store, &work, origin_key, &origin, err));
    if (text_equal(origin, identity))
        return OK;
    row_list rows = {0};
    TRY(store->list(store, &work, (row_key){folder, ""}, reserved, INT32_MAX, &rows, err));
    for (size_t i = 0; i < rows.count; i++) {
        const store_row *row = &rows.items[i];
        TRACE("sweep", "keeping %s, which another store may have committed", file_of(row));
        status result = store->apply(
            store, &(row_change){ROW_DELETE, row->key, .expected = row->value}, 1, err);
        if (result != OK && result != ERR_CONFLICT)
            return result;
    }
    row_change claim = {origin ? ROW_REPLACE : ROW_INSERT, origin_key, origin, identity, 0};
    return store->apply(store, &claim, 1, err);
}

status server_sweep(server *catalog, bool after_restart, error *err) {
    catalog_store *store = catalog->settings.store;
    status checked = store->identify ? forget_inherited_rows(store, err) : OK;
    if (checked != OK)
        return checked == ERR_CONFLICT ? OK : checked;
    for (;;) {
        SCRATCH(work);
        row_list rows = {0};
        TRY(after_restart
                ? store->list(store, &work, (row_key){folder, ""}, "", INT32_MAX, &rows, err)
                : store->list_due(store, &work, os->wall_ms(), SWEEP_BATCH, &rows, err));
        status result = rows.count ? sweep_rows(catalog, &work, &rows, !after_restart, err) : OK;
        /* A conflict means that another server is at the same rows. */
        if (result != OK || after_restart || rows.count < SWEEP_BATCH)
            return result == ERR_CONFLICT ? OK : result;
    }
}
