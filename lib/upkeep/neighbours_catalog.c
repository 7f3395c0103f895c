/* Finds neighbours by asking the catalogs. It lists their namespaces and tables, loads each
 * table once without its history, and compares its uuid and folders with ours. Any failure ends
 * the search with an error, since the table that could not be loaded might be a neighbour. */
#include "upkeep/neighbours.h"

#include "base/parallel.h"
#include "base/trace.h"
#include "commit/staging.h"
#include "rest/features.h"
#include "rest/walk.h"
#include "storage/alias.h"

#include <strings.h>

enum {
    LOADS_AT_ONCE = 8
};

typedef struct {
    const upkeep *on;
    catalog *in;
    table_id_list tables;
    bool *overlaps;
} search;

static deadline next_deadline(const search *state) {
    return deadline_in(client_timeout_ms(state->on->client, state->in));
}

static status list_tables(arena *scope, search *state, bool whole_catalog, error *err) {
    const upkeep *on = state->on;
    table_id own_namespace = {.levels = on->table.ref.id.levels};
    catalog_walk everything = {.timeout_ms = client_timeout_ms(on->client, state->in)};
    table_id_list *found = &state->tables;
    status result = whole_catalog ? catalog_walk_tables(scope, state->in, &everything, found, err)
                                  : catalog_list_tables(scope, state->in, &own_namespace,
                                                        next_deadline(state), found, err);
    TRY(result == ERR_NOT_FOUND && !whole_catalog ? OK : result);
    const char *own_name = table_id_text(scope, &on->table.ref.id);
    size_t others = 0;
    for (size_t i = 0; i < found->count; i++) {
        const char *name = table_id_text(scope, &found->items[i]);
        TRY_ALLOC(name && own_name, err);
        if (state->in != on->table.catalog || !text_equal(name, own_name))
            found->items[others++] = found->items[i];
    }
    found->count = others;
    return OK;
}

static status check_overlap(const location_list *folders, const char *text, bool *overlaps,
                            error *err) {
    if (!text)
        return OK;
    SCRATCH(work);
    location place;
    status result = location_parse(&work, text, &place, err);
    if (result != OK) /* it is in a kind of store that ours is not */
        return result == ERR_MEMORY ? result : OK;
    for (size_t i = 0; i < folders->count; i++) {
        TRY(location_respell(&work, &folders->items[i], &place, err));
        *overlaps |= location_below(&folders->items[i], &place) ||
                     location_below(&place, &folders->items[i]);
    }
    return OK;
}

status neighbour_overlaps(const location_list *folders, const char *uuid, const char *metadata_file,
                          const json *metadata, bool *overlaps, error *err) {
    static const char *const paths[] = {"write.data.path", "write.metadata.path",
                                        "write.object-storage.path", "write.folder-storage.path"};
    /* A copy keeps the uuid, and needs the old files, even after it has moved. */
    const char *its_uuid = json_text(json_get(metadata, "table-uuid"));
    *overlaps = its_uuid && strcasecmp(its_uuid, uuid) == 0;
    TRY(check_overlap(folders, metadata_file, overlaps, err));
    TRY(check_overlap(folders, json_text(json_get(metadata, "location")), overlaps, err));
    const json *properties = json_get(metadata, "properties");
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        TRY(check_overlap(folders, json_text(json_get(properties, paths[i])), overlaps, err));
    JSON_EACH (property, json_is(properties, JSON_OBJECT) ? properties : NULL)
        if (text_starts_with(property->key, STAGING_PROPERTY_PREFIX))
            TRY(check_overlap(folders, json_text(property), overlaps, err));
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
                               .due = next_deadline(state)};
    http_response response;
    TRY(catalog_send(&work, state->in, &request, &response, err));
    if (response.code != 200) {
        status refusal = catalog_explain(state->in, &response, err);
        return refusal == ERR_NOT_FOUND ? OK : refusal;
    }
    static const char *const unread[] = {"metadata.snapshots", "metadata.snapshot-log", NULL};
    json *reply = NULL, *metadata = NULL;
    TRY(json_parse_padded(&work, response.body, unread, &reply, err));
    TRY(json_get_object(reply, "metadata", JSON_REQUIRED, &metadata, err));
    return neighbour_overlaps(&on->folders, on->table.metadata->uuid,
                              json_text(json_get(reply, "metadata-location")), metadata,
                              &state->overlaps[index], err);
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

static status search_catalog(arena *scope, const upkeep *on, catalog *in, search_range range,
                             table_ref_list *found, error *err) {
    search state = {.on = on, .in = in};
    TRY(list_tables(scope, &state, range == SEARCH_CATALOG, err));
    TRY_ALLOC(state.overlaps = NEW_ARRAY(scope, bool, state.tables.count), err);
    TRY(parallel_for(scope, state.tables.count, LOADS_AT_ONCE, locate_task, &state, err));
    for (size_t i = 0; i < state.tables.count; i++) {
        if (!state.overlaps[i])
            continue;
        table_ref *ref = VECTOR_PUSH(scope, found);
        TRY_ALLOC(ref, err);
        *ref = (table_ref){
            .catalog = catalog_name(in), .id = state.tables.items[i], .snapshot_id = ABSENT};
    }
    return OK;
}

static search_range narrowed(search_range widest, const catalog *in) {
    const char *word = pairs_text(catalog_settings(in), "gc.neighbours", "catalog");
    search_range allowed = text_equal(word, "none")        ? SEARCH_NONE
                           : text_equal(word, "namespace") ? SEARCH_NAMESPACE
                                                           : SEARCH_CATALOG;
    return allowed < widest ? allowed : widest;
}

status neighbours_in_catalogs(arena *scope, const upkeep *on, search_range widest,
                              table_ref_list *found, error *err) {
    for (size_t i = 0; i < on->client->catalogs.count; i++) {
        catalog *in = on->client->catalogs.items[i];
        search_range range = narrowed(narrowed(widest, on->table.catalog), in);
        status result =
            range == SEARCH_NONE ? OK : search_catalog(scope, on, in, range, found, err);
        if (result != OK) {
            error_prefix(err, "cannot tell which tables share its folders");
            error_advise(err, "gc.neighbours in [catalog.%s] narrows the search", catalog_name(in));
            return result;
        }
    }
    return OK;
}

static status add_neighbour(const upkeep *on, const table_ref *ref, reachable_files *live,
                            error *err) {
    SCRATCH(work);
    upkeep other = {.client = on->client};
    TRY(resolve_table(&work, on->client, ref, &(resolve_options){.all_snapshots = true},
                      &other.table, err));
    /* Snapshots that its catalog hides may need any of the files. */
    TRY_IN(catalog_require(other.table.catalog, FEATURE_DELETING_FILES, err), err, "%s",
           other.table.name);
    TRACE("upkeep", "keeping all that %s reaches: it shares the folders", other.table.name);
    resolved_table state = other.table;
    return upkeep_add_reachable(&work, &other, &state, live, err);
}

status neighbours_add_reachable(const upkeep *on, const table_ref_list *tables,
                                reachable_files *live, error *err) {
    for (size_t i = 0; i < tables->count; i++)
        TRY_IN(add_neighbour(on, &tables->items[i], live, err), err,
               "cannot read a table that shares its folders");
    return OK;
}
