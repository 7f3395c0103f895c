/* Staging gives the table's uuid, its location and the catalog's default properties. The commit
 * sends those back with the definition, as a metadata operation.
 *
 * Glue and S3 Tables have no staging. There the staged table is our own sketch, without a uuid, and
 * the plain route creates the table. */
#include "commit/creation.h"

#include "commit/metadata_commit.h"
#include "rest/features.h"

typedef struct {
    table_metadata table;
    const sort_order *order;
} new_table;

static status post(arena *scope, const commit_run *run, catalog_route route, const table_id *id,
                   const json *body, http_response *response, error *err) {
    catalog_request request = {.method = "POST",
                               .route = route,
                               .id = id,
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

static json *create_request(arena *scope, const commit_run *run, const table_definition *wanted,
                            const char *folder, bool stages) {
    json *body = json_new(scope, JSON_OBJECT);
    json *properties = json_from_pairs(scope, &wanted->properties);
    const char *version = wanted->format_version == 3 ? "3" : "2";
    bool built = json_set(properties, "format-version", json_new_text(scope, version)) &&
                 json_set(body, "name", json_new_text(scope, run->table.id.name)) &&
                 json_set(body, "schema", schema_to_json(scope, &wanted->schema)) &&
                 json_set(body, "stage-create", json_new_bool(scope, stages)) &&
                 json_set(body, "properties", properties) &&
                 (!folder || json_set(body, "location", json_new_text(scope, folder))) &&
                 (wanted->spec.field_count == 0 ||
                  json_set(body, "partition-spec", partition_spec_to_json(scope, &wanted->spec))) &&
                 (wanted->order.field_count == 0 ||
                  json_set(body, "write-order", sort_order_to_json(scope, &wanted->order)));
    return built ? body : NULL;
}

static status post_table(arena *scope, const commit_run *run, const json *body, table_reply *out,
                         error *err) {
    http_response response;
    status result = post(scope, run, ROUTE_TABLES, &run->table.id, body, &response, err);
    if (result == ERR_NOT_FOUND) {
        TRY(create_namespaces(run, err));
        result = post(scope, run, ROUTE_TABLES, &run->table.id, body, &response, err);
    }
    TRY(result);
    return table_reply_parse(scope, run->catalog, response.body, commit_request_due(run), out, err);
}

/* Glue chooses no location, so the table goes below its namespace's, as with other engines. */
static status default_folder(arena *scope, const commit_run *run, const char **folder, error *err) {
    const table_id *id = &run->table.id;
    catalog_request request = {
        .method = "GET", .route = ROUTE_NAMESPACE, .id = id, .due = commit_request_due(run)};
    http_response response;
    json *body = NULL;
    TRY(catalog_send(scope, run->catalog, &request, &response, err));
    status result = response.code == 200 ? json_parse(scope, response.body, &body, err)
                                         : catalog_explain(run->catalog, &response, err);
    TRY(result == ERR_NOT_FOUND ? OK : result);
    const char *above = json_text(json_get(json_get(body, "properties"), "location"));
    if (!above || strchr(id->name, '/'))
        return FAIL(
            err, ERR_INVALID,
            "catalog '%s' needs a location for it; give its namespace one, or run 'icefence "
            "create' with --location",
            catalog_name(run->catalog));
    location parent, own;
    TRY(location_parse(scope, above, &parent, err));
    TRY(location_join(scope, &parent, id->name, &own, err));
    *folder = own.uri;
    return OK;
}

/* It has no location where the catalog will choose one. */
static status sketch(arena *scope, const commit_run *run, const table_definition *wanted,
                     const char *folder, table_reply *out, error *err) {
    *out = (table_reply){.metadata.format_version = wanted->format_version, .store.due = run->due};
    if (!folder && catalog_has_trait(run->catalog, TRAIT_OWNS_FILES))
        return OK;
    if (!folder)
        TRY(default_folder(scope, run, &folder, err));
    buf reply = buf_make(scope, 64 * MIB);
    buf_format(&reply,
               "{\"metadata\":{\"format-version\":%d,\"table-uuid\":\"\",\"partition-spec\":[],"
               "\"last-sequence-number\":0,\"schema\":",
               wanted->format_version);
    json *columns = schema_to_json(scope, &wanted->schema), *where = json_new_text(scope, folder);
    TRY_ALLOC(columns && where, err);
    json_write(&reply, columns);
    buf_text(&reply, ",\"location\":");
    json_write(&reply, where);
    buf_text(&reply, "}}");
    TRY(buf_check(&reply, "the table's definition", err));
    return table_reply_parse(scope, run->catalog, buf_contents(&reply), commit_request_due(run),
                             out, err);
}

status creation_stage(arena *scope, const commit_run *run, const table_definition *wanted,
                      const char *folder, table_reply *out, error *err) {
    if (catalog_has_trait(run->catalog, TRAIT_NO_STAGING))
        TRY(sketch(scope, run, wanted, folder, out, err));
    else
        TRY(post_table(scope, run, create_request(scope, run, wanted, folder, true), out, err));
    if (!out->metadata.location)
        return OK;
    if (out->metadata.format_version != wanted->format_version)
        return FAIL(err, ERR_UNSUPPORTED, "catalog '%s' offers format version %d, not %d",
                    catalog_name(run->catalog), out->metadata.format_version,
                    wanted->format_version);
    out->store.due = run->due;
    return storage_locate(scope, &out->store, out->metadata.location, &out->table_folder, err);
}

status creation_preview(arena *scope, const table_definition *wanted, const table_metadata *staged,
                        table_metadata *out, error *err) {
    *out = *staged;
    out->current_schema = &wanted->schema; /* staging renumbers the columns */
    out->last_column_id = wanted->last_column_id;
    out->default_spec = &wanted->spec;
    out->properties = (pairs){0};
    /* Each metadata file holds the whole history, so keeping them all takes quadratic space. */
    TRY_ALLOC(pairs_set(scope, &out->properties, DELETE_OLD_METADATA_PROPERTY, "true") &&
                  pairs_merge(scope, &out->properties, &staged->properties) &&
                  pairs_merge(scope, &out->properties, &wanted->properties),
              err);
    pairs_remove(&out->properties, "format-version");
    return OK;
}

static status build(void *context, const resolved_table *missing, commit_request *request,
                    error *err) {
    (void)missing;
    (void)err;
    const new_table *made = context;
    const table_metadata *table = &made->table;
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
    request_set(request, "spec", partition_spec_to_json(scope, table->default_spec));
    request_update(request, "set-default-spec");
    request_set_int(request, "spec-id", -1);
    request_update(request, "add-sort-order");
    request_set(request, "sort-order", sort_order_to_json(scope, made->order));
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

/* A repeated request finds the name taken, which callers accept. */
static status create_unstaged(arena *scope, const commit_run *run, table_definition wanted,
                              const table_metadata *preview, const table_metadata **made,
                              error *err) {
    table_reply *reply = NEW(scope, table_reply);
    TRY_ALLOC(reply, err);
    *made = &reply->metadata;
    wanted.properties = preview->properties;
    const json *body = create_request(scope, run, &wanted, preview->location, false);
    status result = post_table(scope, run, body, reply, err);
    return result == ERR_UNAVAILABLE || result == ERR_TIMEOUT ? (err->code = ERR_UNKNOWN) : result;
}

status creation_commit(arena *scope, const commit_run *run, const table_definition *wanted,
                       const table_metadata *staged, const table_metadata **made, error *err) {
    new_table table = {.order = &wanted->order};
    TRY(creation_preview(scope, wanted, staged, &table.table, err));
    /* Such a catalog decides itself which metadata files it still needs. */
    if (catalog_require(run->catalog, FEATURE_DELETING_FILES, err) != OK &&
        !pairs_get(&wanted->properties, DELETE_OLD_METADATA_PROPERTY))
        pairs_remove(&table.table.properties, DELETE_OLD_METADATA_PROPERTY);
    if (catalog_has_trait(run->catalog, TRAIT_NO_STAGING))
        return create_unstaged(scope, run, *wanted, &table.table, made, err);
    metadata_commit commit = {.operation = &create_operation,
                              .context = &table,
                              .run = {.client = run->client,
                                      .catalog = run->catalog,
                                      .table = run->table,
                                      .all_snapshots = run->all_snapshots,
                                      .due = run->due,
                                      .machine.policy = run->machine.policy}};
    status result = metadata_commit_run(scope, &commit, err);
    *made = commit.after;
    if (commit.run.machine.state != COMMIT_UNKNOWN)
        return result;
    /* No row is at stake, so a refusal that could not be checked is reported as it came. */
    *err = commit.run.answer;
    return err->code = commit.run.unanswered ? ERR_UNKNOWN : err->code;
}
