/* Builds and checks the definition, and hands it to commit/creation.h. Whatever table then has the
 * name is compared with it, since another process may have been first. */
#include "manage/create.h"

#include "commit/creation.h"
#include "iceberg/layout_text.h"
#include "ingest/file_binding.h"
#include "manage/change.h"
#include "rest/features.h"

static status define(arena *scope, const create_request *request, table_definition *out,
                     error *err) {
    const data_type *columns = &request->columns;
    *out =
        (table_definition){.format_version = request->format_version ? request->format_version : 2,
                           .schema.columns = *columns};
    TRY(definition_check_columns(columns, out->format_version, err));
    TRY(type_assign_ids(columns, &out->last_column_id, err));
    TRY(partition_spec_from_text(scope, request->partition_by, columns, NULL, &out->spec, err));
    TRY(sort_order_from_text(scope, request->sort_by, columns, NULL, &out->order, err));
    /* A new table has no writer yet that relies on files which some engine misreads. */
    TRY_ALLOC(pairs_set(scope, &out->properties, READERS_PROPERTY, "all") &&
                  pairs_merge(scope, &out->properties, &request->properties),
              err);
    return OK;
}

/* The id that `theirs` has in the place where `ours` has `id`, or ABSENT. */
static int32_t id_in_place_of(const data_type *ours, const data_type *theirs, int32_t id) {
    int32_t found = ABSENT;
    for (size_t i = 0; found == ABSENT && i < ours->field_count && i < theirs->field_count; i++)
        found = ours->fields[i].id == id
                    ? theirs->fields[i].id
                    : id_in_place_of(&ours->fields[i].type, &theirs->fields[i].type, id);
    return found;
}

static void copy_ids(const data_type *ours, const data_type *theirs) {
    for (size_t i = 0; i < ours->field_count && i < theirs->field_count; i++) {
        ours->fields[i].id = theirs->fields[i].id;
        copy_ids(&ours->fields[i].type, &theirs->fields[i].type);
    }
}

/* Some catalogs number the fields of a new table in their own way, which is no difference. */
static void renumber_like(const table_definition *wanted, const data_type *theirs) {
    const data_type *ours = &wanted->schema.columns;
    for (size_t i = 0; i < wanted->spec.field_count; i++)
        wanted->spec.fields[i].source_id =
            id_in_place_of(ours, theirs, wanted->spec.fields[i].source_id);
    for (size_t i = 0; i < wanted->order.field_count; i++)
        wanted->order.fields[i].source_id =
            id_in_place_of(ours, theirs, wanted->order.fields[i].source_id);
    copy_ids(ours, theirs);
}

/* NULL if there is none. Properties that were not asked for do not count. */
static const char *find_difference(const create_request *request, const table_definition *wanted,
                                   const table_definition *found) {
    for (size_t i = 0; i < request->properties.count; i++) {
        const pair *each = &request->properties.items[i];
        if (!text_equal(pairs_get(&found->properties, each->key), each->value))
            return "other properties";
    }
    return !type_equal(&wanted->schema.columns, &found->schema.columns) ? "other columns"
           : !partition_spec_same(&wanted->spec, &found->spec)          ? "another partitioning"
           : !sort_order_equal(&wanted->order, &found->order)           ? "another sort order"
           : wanted->format_version != found->format_version            ? "another format version"
                                                                        : NULL;
}

static status accept_table(arena *scope, const create_request *request, const table_metadata *table,
                           create_result *out, error *err) {
    table_definition wanted = out->definition;
    TRY(definition_of(scope, table, &out->definition, err));
    out->location = table->location;
    renumber_like(&wanted, &out->definition.schema.columns);
    const char *difference = find_difference(request, &wanted, &out->definition);
    if (difference)
        return FAIL(err, ERR_EXISTS, "%s %s; change it with 'icefence alter'",
                    out->created ? "the catalog made the table with" : "the table exists, with",
                    difference);
    if (out->created || !request->location)
        return OK;
    location asked, actual;
    TRY(location_parse(scope, request->location, &asked, err));
    TRY(location_parse(scope, table->location, &actual, err));
    if (!text_equal(asked.uri, actual.uri))
        return FAIL(err, ERR_EXISTS, "the table exists, in %s", table->location);
    return OK;
}

/* ERR_CONFLICT if the name was taken meanwhile. */
static status create(arena *scope, client *from, const table_ref *table,
                     const create_request *request, create_result *out, error *err) {
    commit_run run = {.client = from, .table = *table};
    table_reply staged;
    const table_metadata *made = NULL;
    TRY(client_catalog(from, table->catalog, &run.catalog, err));
    run.due = deadline_in(commit_retry_settings(run.catalog, NULL, &run.machine.policy));
    TRY(creation_stage(scope, &run, &out->definition, request->location, &staged, err));
    status result = creation_commit(scope, &run, &out->definition, &staged.metadata, &made, err);
    if (result == ERR_UNKNOWN)
        error_advise(err, "the table may yet appear; run this again");
    TRY(result);
    out->created = catalog_has_trait(run.catalog, TRAIT_NO_STAGING) ||
                   text_equal(made->uuid, staged.metadata.uuid);
    return accept_table(scope, request, made, out, err);
}

status manage_create(arena *scope, client *from, const table_ref *table,
                     const create_request *request, create_result *out, error *err) {
    const char *name = table_ref_text(scope, table);
    TRY_ALLOC(name, err);
    *out = (create_result){.location = request->location};
    TRY(change_require_whole_table(table, "create", err));
    TRY_IN(define(scope, request, &out->definition, err), err, "%s", name);
    if (request->location)
        TRY_IN(location_parse(scope, request->location, &(location){0}, err), err, "%s", name);
    resolved_table found;
    status result = change_load(scope, from, table, false, &found, err);
    if (result == ERR_NOT_FOUND) {
        out->created = request->dry_run;
        result = request->dry_run ? OK : create(scope, from, table, request, out, err);
        if (result != ERR_CONFLICT) {
            TRY_IN(result, err, "%s", name);
            return OK;
        }
        result = change_load(scope, from, table, false, &found, err);
    }
    TRY(result);
    TRY_IN(accept_table(scope, request, found.metadata, out, err), err, "%s", name);
    return OK;
}
