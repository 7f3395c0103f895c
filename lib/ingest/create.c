/* Creates a table for the files of a first commit: its schema is inferred from them, and it is
 * committed empty (commit/creation.h). The files follow in a commit like any other, so a creation
 * whose outcome is unknown puts no row at stake. */
#include "ingest/create.h"

#include "rest/features.h"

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

static status create(const commit_run *run, batch_group *all, error *err) {
    SCRATCH(scope);
    /* Reading the files may take keys that only a staged table brings, so it starts as a guess. */
    schema_field guess = {.id = 1, .name = "pending", .type.kind = TYPE_LONG};
    table_definition wanted = {
        .format_version = all->options->format_version ? all->options->format_version : 2,
        .schema.columns = {.kind = TYPE_STRUCT, .fields = &guess, .field_count = 1}};
    table_reply staged;
    inspected_file *files = NULL;
    size_t count = 0;
    for (size_t i = 0; i < all->count; i++) {
        const batch *given = all->items[i].batch;
        if (!given->upload)
            TRY(catalog_require(run->catalog, FEATURE_CREATE_FOR_REGISTER, err));
        if (given->id.text && !given->id.writer)
            TRY(catalog_require(run->catalog, FEATURE_FREE_FORM_IDS, err));
    }
    TRY(creation_stage(&scope, run, &wanted, NULL, &staged, err));
    TRY(read_files(&scope, &staged, all, &files, &count, err));
    if (count == 0)
        return OK;
    TRY(inspect_infer_schema(&scope, files, count, wanted.format_version, &wanted.schema,
                             &wanted.last_column_id, err));
    TRY(creation_stage(&scope, run, &wanted, NULL, &staged, err));

    table_metadata table;
    bound_files bound;
    const table_metadata *made = NULL;
    TRY(creation_preview(&scope, &wanted, &staged.metadata, &table, err));
    TRY(inspect_bind(&scope, &table, files, count, &bound, err));
    return creation_commit(&scope, run, &wanted, &staged.metadata, &made, err);
}

status create_table_for(const commit_run *run, batch_group *all, error *err) {
    status result = create(run, all, err);
    if (result == ERR_UNKNOWN)
        error_advise(err, "an empty table may yet appear, and no row was added; run this again");
    TRY_IN(result == ERR_CONFLICT ? OK : result, err, "cannot create the table");
    return OK;
}
