/* Searches the catalog for tables whose folders overlap ours. */
#include "write/neighbours.h"

#include "base/parallel.h"
#include "write/staging.h"

enum {
    LOADS_AT_ONCE = 8,
    MOST_NAMESPACES = 100 * 1000
};

typedef struct {
    const upkeep *on;
    table_id_list tables;
    bool *overlaps;
} search;

static deadline next_deadline(const upkeep *on) {
    return deadline_in(client_timeout_ms(on->client, on->table.catalog));
}

/* Adds those not seen before: a catalog without nested namespaces may ignore `parent`. */
static status add_new(arena *scope, const table_id_list *found, map *seen, table_id_list *all,
                      error *err) {
    for (size_t i = 0; i < found->count; i++) {
        const char *name = table_id_text(scope, &found->items[i]);
        TRY_ALLOC(name, err);
        if (map_find(seen, slice_of(name)))
            continue;
        table_id *slot = VECTOR_PUSH(scope, all);
        TRY_ALLOC(slot && map_insert(scope, seen, slice_of(name)), err);
        *slot = found->items[i];
    }
    return OK;
}

static status list_namespaces(arena *scope, const upkeep *on, table_id_list *all, error *err) {
    map seen = {0};
    for (size_t next = 0; next <= all->count; next++) {
        if (next > MOST_NAMESPACES)
            return FAIL(err, ERR_LIMIT, "the catalog has over %d namespaces", MOST_NAMESPACES);
        table_id parent = next ? all->items[next - 1] : (table_id){0};
        table_id_list children = {0};
        status result = catalog_list_namespaces(scope, on->table.catalog, &parent,
                                                next_deadline(on), &children, err);
        /* It was dropped meanwhile, or the catalog has only one level. */
        if (next > 0 && (result == ERR_NOT_FOUND || result == ERR_INVALID))
            continue;
        TRY(result);
        TRY(add_new(scope, &children, &seen, all, err));
    }
    return OK;
}

static status list_tables(arena *scope, search *state, bool whole_catalog, error *err) {
    const upkeep *on = state->on;
    table_id own_namespace = {.levels = on->table.ref.id.levels};
    table_id_list namespaces = {&own_namespace, 1, 1};
    if (whole_catalog) {
        namespaces = (table_id_list){0};
        TRY(list_namespaces(scope, on, &namespaces, err));
    }
    map seen = {0};
    const char *own_name = table_id_text(scope, &on->table.ref.id);
    TRY_ALLOC(own_name && map_insert(scope, &seen, slice_of(own_name)), err);
    for (size_t i = 0; i < namespaces.count; i++) {
        table_id_list tables = {0};
        status result = catalog_list_tables(scope, on->table.catalog, &namespaces.items[i],
                                            next_deadline(on), &tables, err);
        TRY(result == ERR_NOT_FOUND ? OK : result);
        TRY(add_new(scope, &tables, &seen, &state->tables, err));
    }
    return OK;
}

static status check_overlap(const upkeep *on, const json *text, bool *overlaps, error *err) {
    if (!json_text(text))
        return OK;
    SCRATCH(work);
    location place;
    status result = location_parse(&work, json_text(text), &place, err);
    if (result != OK) /* it is in a kind of store that ours is not */
        return result == ERR_MEMORY ? result : OK;
    for (size_t i = 0; i < on->folders.count; i++)
        *overlaps |= location_below(&on->folders.items[i], &place) ||
                     location_below(&place, &on->folders.items[i]);
    return OK;
}

/* Only looks at where the table is, so it need not be one that we could read. */
static status locate_table(const search *state, size_t index, error *err) {
    SCRATCH(work);
    const upkeep *on = state->on;
    catalog_request request = {.method = "GET",
                               .route = ROUTE_TABLE,
                               .id = &state->tables.items[index],
                               .query = "snapshots=refs",
                               .due = next_deadline(on)};
    http_response response;
    TRY(catalog_send(&work, on->table.catalog, &request, &response, err));
    if (response.code != 200) {
        status refusal = catalog_explain(on->table.catalog, &response, err);
        return refusal == ERR_NOT_FOUND ? OK : refusal;
    }
    static const char *const unread[] = {"metadata.snapshots", "metadata.snapshot-log", NULL};
    json *reply = NULL, *metadata = NULL;
    TRY(json_parse_padded(&work, response.body, unread, &reply, err));
    TRY(json_get_object(reply, "metadata", JSON_REQUIRED, &metadata, err));
    const json *properties = json_get(metadata, "properties");
    const json *places[] = {json_get(reply, "metadata-location"),
                            json_get(metadata, "location"),
                            json_get(properties, "write.data.path"),
                            json_get(properties, "write.metadata.path"),
                            json_get(properties, "write.object-storage.path"),
                            json_get(properties, "write.folder-storage.path")};
    for (size_t i = 0; i < COUNT_OF(places); i++)
        TRY(check_overlap(on, places[i], &state->overlaps[index], err));
    JSON_EACH (property, json_is(properties, JSON_OBJECT) ? properties : NULL)
        if (text_starts_with(property->key, STAGING_PROPERTY_PREFIX))
            TRY(check_overlap(on, property, &state->overlaps[index], err));
    return OK;
}

static status locate_task(void *context, size_t index, arena *scope, error *err) {
    const search *state = context;
    status result = locate_table(state, index, err);
    if (result != OK) {
        const char *name = table_id_text(scope, &state->tables.items[index]);
        error_prefix(err, "%s", name ? name : "a table");
    }
    return result;
}

static status reach_neighbour(const upkeep *on, const table_id *id, reachable_files *live,
                              error *err) {
    SCRATCH(work);
    table_ref ref = {.catalog = on->table.ref.catalog, .id = *id, .snapshot_id = ABSENT};
    upkeep other = {.client = on->client};
    TRY(resolve_table(&work, on->client, &ref, &(resolve_options){.all_snapshots = true},
                      &other.table, err));
    resolved_table state = other.table;
    return upkeep_add_reachable(&work, &other, &state, live, err);
}

static status find_overlapping(arena *scope, search *state, bool whole_catalog, error *err) {
    TRY(list_tables(scope, state, whole_catalog, err));
    TRY_ALLOC(state->overlaps = NEW_ARRAY(scope, bool, state->tables.count), err);
    return parallel_for(scope, state->tables.count, LOADS_AT_ONCE, locate_task, state, err);
}

status neighbours_in_catalogs(const upkeep *on, reachable_files *live, error *err) {
    const char *range = pairs_text(catalog_settings(on->table.catalog), "gc.neighbours", "catalog");
    if (text_equal(range, "none"))
        return OK;
    SCRATCH(work);
    search state = {.on = on};
    status result = find_overlapping(&work, &state, text_equal(range, "catalog"), err);
    if (result != OK) {
        error_prefix(err, "cannot tell which tables share its folders");
        error_advise(err, "gc.neighbours narrows the search");
        return result;
    }
    for (size_t i = 0; i < state.tables.count; i++)
        if (state.overlaps[i])
            TRY_IN(reach_neighbour(on, &state.tables.items[i], live, err), err,
                   "cannot read a table that shares its folders");
    return OK;
}
