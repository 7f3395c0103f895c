#include "store.h"

#include "checks.h"

enum {
    MOST_LAG = 6
};

typedef struct {
    store_row row;
    int64_t due_ms;
} stored_row;

/* Rows in the order of their keys. */
typedef struct version {
    const struct version *older;
    size_t count;
    stored_row rows[];
} version;

typedef struct {
    catalog_store interface;
    const version *shown;
} view;

static view primary, lagging;

static int compare(row_key a, row_key b) {
    int order = strcmp(a.folder, b.folder);
    return order || !a.name || !b.name ? order : strcmp(a.name, b.name);
}

static const stored_row *find(const version *in, row_key key) {
    for (size_t i = 0; i < in->count; i++)
        if (compare(in->rows[i].row.key, key) == 0)
            return &in->rows[i];
    return NULL;
}

static status failed(error *err) {
    trace("STORE FAILS");
    return FAIL(err, ERR_IO, "the store failed");
}

static status begin_read(error *err) {
    fault fate = io_begin(world.rates.storage);
    return fate != FAULT_BEFORE && io_end(fate) ? OK : failed(err);
}

static status get(catalog_store *store, arena *scope, row_key key, const char **value, error *err) {
    TRY(begin_read(err));
    const stored_row *found = find(((view *)store)->shown, key);
    *value = found ? text_copy(scope, found->row.value) : NULL;
    TRY_ALLOC(*value || !found, err);
    return OK;
}

static status add_row(arena *scope, row_list *rows, const store_row *row, error *err) {
    return row_list_add(scope, rows, row->key.folder, row->key.name, row->value, err);
}

static status list(catalog_store *store, arena *scope, row_key after, const char *prefix,
                   int64_t limit, row_list *rows, error *err) {
    TRY(begin_read(err));
    const version *shown = ((view *)store)->shown;
    for (const stored_row *each = shown->rows; each < shown->rows + shown->count; each++)
        if (text_equal(each->row.key.folder, after.folder) && compare(each->row.key, after) > 0 &&
            text_starts_with(each->row.value, prefix) && limit-- > 0)
            TRY(add_row(scope, rows, &each->row, err));
    return OK;
}

static status list_due(catalog_store *store, arena *scope, int64_t now_ms, int64_t limit,
                       row_list *rows, error *err) {
    TRY(begin_read(err));
    const version *shown = ((view *)store)->shown;
    for (const stored_row *each = shown->rows; each < shown->rows + shown->count; each++)
        if (each->due_ms != 0 && each->due_ms <= now_ms && limit-- > 0)
            TRY(add_row(scope, rows, &each->row, err));
    return OK;
}

static bool holds(const version *in, const row_change *change) {
    if (change->operation == ROW_EMPTY_FOLDER)
        return !find(in, (row_key){change->key.folder, NULL});
    const stored_row *found = find(in, change->key);
    if (change->operation == ROW_INSERT)
        return !found;
    return found && (!change->expected || text_equal(found->row.value, change->expected));
}

static void make_change(version *in, const row_change *change) {
    size_t at = 0;
    while (at < in->count && compare(in->rows[at].row.key, change->key) < 0)
        at++;
    stored_row *slot = &in->rows[at];
    if (change->operation == ROW_DELETE) {
        memmove(slot, slot + 1, (--in->count - at) * sizeof *slot);
        return;
    }
    if (change->operation == ROW_INSERT)
        memmove(slot + 1, slot, (in->count++ - at) * sizeof *slot);
    arena *scope = &world.scope;
    *slot =
        (stored_row){{{text_copy(scope, change->key.folder), text_copy(scope, change->key.name)},
                      text_copy(scope, change->value)},
                     change->due_ms};
}

static void commit(const row_change *changes, size_t count) {
    UNOBSERVED;
    const version *old = primary.shown;
    version *next =
        arena_alloc(&world.scope, sizeof *next + (old->count + count) * sizeof(stored_row));
    memcpy(next, old, sizeof *old + old->count * sizeof(stored_row));
    next->older = old;
    primary.shown = next;
    for (const row_change *change = changes; change < changes + count; change++) {
        if (change->operation > ROW_DELETE)
            continue;
        make_change(next, change);
        if (text_starts_with(change->key.folder, "objects/"))
            history_record(change->operation == ROW_DELETE ? NULL
                                                           : strrchr(change->value, ' ') + 1);
    }
}

static status apply(catalog_store *store, const row_change *changes, size_t count, error *err) {
    fault fate = io_begin(world.rates.storage);
    if (fate == FAULT_BEFORE || store != &primary.interface)
        return failed(err);
    bool all_hold = true;
    for (size_t i = 0; i < count; i++)
        all_hold &= holds(primary.shown, &changes[i]);
    if (all_hold)
        commit(changes, count);
    if (!io_end(fate))
        return failed(err);
    return all_hold ? OK : FAIL(err, ERR_CONFLICT, "another request changed the catalog");
}

void store_reset(void) {
    primary = lagging = (view){{get, list, list_due, apply, NULL}, NEW(&world.scope, version)};
}

catalog_store *primary_store(void) {
    return &primary.interface;
}

catalog_store *lagging_store(void) {
    lagging.shown = primary.shown;
    for (int64_t lag = sim_between(1, MOST_LAG); lag > 0 && lagging.shown->older; lag--)
        lagging.shown = lagging.shown->older;
    return &lagging.interface;
}
