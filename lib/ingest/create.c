/* The operation that creates a table for the files of a first commit. The catalog is asked where it
 * would keep the table ("stage-create"), the schema is inferred from the files, and the table is
 * committed empty, under assert-create. The files follow in a commit like any other, so a creation
 * whose outcome is unknown puts no row at stake. */
#include "ingest/create.h"

#include "commit/metadata_commit.h"

static status post(arena *scope, const commit_run *run, catalog_route route, const table_id *id,
                   const json *body, http_response *response, error *err) {
    catalog_request request = {.method = "POST",
                               .route = route,
                               .id = id,
                               .wants_storage_keys = route == ROUTE_TABLES,
                               .repeatable = true,
                               .due = commit_request_due(run)};
    const char *text = NULL;
    TRY(request_text(scope, body, &text, err));
    request.body = slice_of(text);
    TRY(catalog_send(scope, run->catalog, &request, response, err));
    return response->code == 200 ? OK : catalog_explain(run->catalog, response, err);
}

static status create_namespaces(const commit_run *run, error *err) {
    SCRATCH(scope);
    const text_list *levels = &run->table.id.levels;
    for (size_t depth = 1; depth <= levels->count; depth++) {
        json *body = json_new(&scope, JSON_OBJECT);
        TRY_ALLOC(json_set(body, "namespace", request_text_array(&scope, levels->items, depth)),
                  err);
        http_response response;
        status result = post(&scope, run, ROUTE_NAMESPACES, &(table_id){0}, body, &response, err);
        TRY_IN(result == ERR_CONFLICT ? OK : result, err, "cannot create the namespace");
    }
    return OK;
}

/* Asks where the table would be kept, and how to reach that. ERR_CONFLICT if it exists. */
static status stage(arena *scope, const commit_run *run, const schema *columns, int32_t version,
                    table_reply *out, error *err) {
    json *body = json_new(scope, JSON_OBJECT);
    json *properties = json_new(scope, JSON_OBJECT);
    TRY_ALLOC(
        json_set(properties, "format-version", json_new_text(scope, version == 3 ? "3" : "2")) &&
            json_set(body, "name", json_new_text(scope, run->table.id.name)) &&
            json_set(body, "schema", schema_to_json(scope, columns)) &&
            json_set(body, "stage-create", json_new_bool(scope, true)) &&
            json_set(body, "properties", properties),
        err);
    http_response response;
    status result = post(scope, run, ROUTE_TABLES, &run->table.id, body, &response, err);
    if (result == ERR_NOT_FOUND) {
        TRY(create_namespaces(run, err));
        result = post(scope, run, ROUTE_TABLES, &run->table.id, body, &response, err);
    }
    TRY(result);
    TRY(table_reply_parse(scope, run->catalog, response.body, commit_request_due(run), out, err));
    out->store.due = run->due;
    return storage_locate(scope, &out->store, out->metadata.location, &out->table_folder, err);
}

static status read_files(arena *scope, const table_reply *staged, batch_group *all,
                         inspected_file **files, size_t *count, error *err) {
    TRY(batch_group_list(all, staged, &staged->store, err));
    for (size_t i = 0; i < all->count; i++)
        all->items[i].wanted = true;
    TRY(batch_group_read_footers(all, &staged->store, err));
    VECTOR(inspected_file) gathered = {0};
    for (size_t i = 0; i < all->count; i++) {
        for (size_t k = 0; !all->items[i].refused && k < all->items[i].files.count; k++) {
            inspected_file *slot = VECTOR_PUSH(scope, &gathered);
            TRY_ALLOC(slot, err);
            *slot = all->items[i].inspected[k];
        }
    }
    *files = gathered.items;
    *count = gathered.count;
    return OK;
}

static status build(void *context, const resolved_table *missing, commit_request *request,
                    error *err) {
    (void)missing;
    (void)err;
    const table_metadata *table = context;
    arena *scope = request->scope;
    request_require(request, "assert-create");
    request_update(request, "assign-uuid");
    request_set_text(request, "uuid", table->uuid);
    request_update(request, "upgrade-format-version");
    request_set_int(request, "format-version", table->format_version);
    request_update(request, "add-schema");
    request_set(request, "schema", schema_to_json(scope, table->current_schema));
    request_set_int(request, "last-column-id", table->last_column_id);
    request_update(request, "set-current-schema");
    request_set_int(request, "schema-id", -1);
    request_update(request, "add-spec");
    request_set(request, "spec", json_new_raw(scope, slice_of("{\"spec-id\":0,\"fields\":[]}")));
    request_update(request, "set-default-spec");
    request_set_int(request, "spec-id", -1);
    request_update(request, "add-sort-order");
    request_set(request, "sort-order",
                json_new_raw(scope, slice_of("{\"order-id\":0,\"fields\":[]}")));
    request_update(request, "set-default-sort-order");
    request_set_int(request, "sort-order-id", -1);
    request_update(request, "set-location");
    request_set_text(request, "location", table->location);
    request_update(request, "set-properties");
    request_set(request, "updates", json_from_pairs(scope, &table->properties));
    return OK;
}

/* Any table of that name will do, whoever made it. */
static bool is_applied(void *context, const table_metadata *table) {
    (void)context;
    (void)table;
    return true;
}

static const metadata_operation create_operation = {
    .name = "create", .build = build, .is_applied = is_applied};

static status commit_creation(const commit_run *run, table_metadata *table, error *err) {
    SCRATCH(scope);
    metadata_commit commit = {.operation = &create_operation,
                              .context = table,
                              .run = {.client = run->client,
                                      .catalog = run->catalog,
                                      .table = run->table,
                                      .all_snapshots = run->all_snapshots,
                                      .due = run->due,
                                      .machine.policy = run->machine.policy}};
    status result = metadata_commit_run(&scope, &commit, err);
    if (commit.run.machine.state != COMMIT_UNKNOWN)
        return result;
    /* No row is at stake, so a refusal that could not be checked is reported as it came. */
    *err = commit.run.answer;
    return err->code = commit.run.unanswered ? ERR_UNKNOWN : err->code;
}

static status create(const commit_run *run, batch_group *all, error *err) {
    SCRATCH(scope);
    int32_t version = all->options->format_version ? all->options->format_version : 2;
    /* Reading the files may take keys that only a staged table brings, so it starts as a guess. */
    schema_field guess = {.id = 1, .name = "pending", .type.kind = TYPE_LONG};
    schema columns = {.columns = {.kind = TYPE_STRUCT, .fields = &guess, .field_count = 1}};
    table_reply staged;
    inspected_file *files = NULL;
    size_t count = 0;
    TRY(stage(&scope, run, &columns, version, &staged, err));
    TRY(read_files(&scope, &staged, all, &files, &count, err));
    if (count == 0)
        return OK;
    int32_t last_column_id = 0;
    TRY(inspect_infer_schema(&scope, files, count, version, &columns, &last_column_id, err));
    TRY(stage(&scope, run, &columns, version, &staged, err));

    table_metadata table = staged.metadata;
    if (table.format_version != version)
        return FAIL(err, ERR_UNSUPPORTED, "catalog '%s' offers format version %d, not %d",
                    catalog_name(run->catalog), table.format_version, version);
    table.current_schema = &columns; /* staging renumbers the columns */
    table.last_column_id = last_column_id;
    pairs_remove(&table.properties, "format-version");
    /* Each metadata file holds the whole history, so keeping them all takes quadratic space. */
    if (!pairs_get(&table.properties, DELETE_OLD_METADATA_PROPERTY))
        TRY_ALLOC(pairs_set(&scope, &table.properties, DELETE_OLD_METADATA_PROPERTY, "true"), err);
    bound_files bound;
    TRY(inspect_bind(&scope, &table, files, count, &bound, err));
    return commit_creation(run, &table, err);
}

status create_table_for(const commit_run *run, batch_group *all, error *err) {
    status result = create(run, all, err);
    if (result == ERR_UNKNOWN)
        error_advise(err, "an empty table may yet appear, and no row was added; run this again");
    TRY_IN(result == ERR_CONFLICT ? OK : result, err, "cannot create the table");
    return OK;
}
