/* Manifests, their lists, and the footers of data files. */
#include "targets.h"

#include "ingest/inspect.h"
#include "plan/prune.h"

static const filter *sample_filter(void) {
    static arena scope;
    static const filter *where;
    error failure = {0}, *err = &failure;
    const char *text = "id IN (1, 2) OR s >= 'ab' OR ts < '2026-01-01' OR m = 1.5 OR NOT g > 0";
    if (!where)
        REQUIRE(filter_parse(&scope, slice_of(text), sample_table()->current_schema, &where, err) ==
                OK);
    return where;
}

static status copy_list(arena *scope, const manifest_list *list, error *err) {
    for (size_t i = 0; i < list->count; i++)
        (void)manifest_may_match(sample_filter(), sample_table()->default_spec, &list->files[i]);
    slice written;
    int64_t added_rows = 0;
    manifest_list again;
    TRY(manifest_list_write(scope, &(manifest_list_header){3, 9, 8, 7, 6}, list, &written,
                            &added_rows, err));
    REQUIRE(manifest_list_parse(scope, written, &again, err) == OK && again.count == list->count);
    return OK;
}

static status write_entries(arena *scope, const table_metadata *table,
                            const manifest_entry *entries, size_t count, error *err) {
    manifest_layout layout = {3, MANIFEST_DATA, table->current_schema, table->default_spec};
    manifest_file row;
    manifest again;
    slice written;
    TRY(manifest_write(scope, &layout, entries, count, &written, &row, err));
    row.path = "s3://b/t/m.avro";
    row.sequence_number = row.added_snapshot_id = 1;
    REQUIRE(manifest_parse(scope, written, &row, MANIFEST_WHOLE, &again, err) == OK &&
            again.count == count);
    return OK;
}

status fuzz_avro(arena *scope, slice input, error *err) {
    manifest_list list;
    if (manifest_list_parse(scope, input, &list, err) == OK)
        return copy_list(scope, &list, err);
    manifest_file row = manifest_file_make();
    row.path = "s3://b/t/m.avro";
    row.sequence_number = row.added_snapshot_id = row.first_row_id = 1;
    manifest parsed;
    TRY(manifest_parse(scope, input, &row, input.size % 4 ? MANIFEST_WHOLE : MANIFEST_NO_STATS,
                       &parsed, err));
    for (size_t i = 0; i < parsed.count; i++)
        (void)file_may_match(sample_filter(), sample_table()->default_spec,
                             &parsed.entries[i].file);
    return write_entries(scope, sample_table(), parsed.entries, parsed.count, err);
}

static status register_in(arena *scope, const table_metadata *table, const inspected_file *file,
                          error *err) {
    bound_files bound;
    TRY(inspect_bind(scope, table, file, 1, &bound, err));
    manifest_entry entry = manifest_entry_added(bound.files);
    return write_entries(scope, table, &entry, 1, err);
}

/* The input is a whole file. It is tried on the sample table, and on one made from its own schema.
 */
static status fuzz_footer(arena *scope, slice input, const char *magic, error *err) {
    if (!text_starts_with(input.data, magic))
        return OK;
    inspected_file file;
    TRY(inspect_bytes(scope, &(location){STORE_FILE, "file:///f", "", "/f"}, input, &file, err));
    (void)register_in(scope, sample_table(), &file, err);

    schema inferred;
    partition_spec unpartitioned = {0};
    table_metadata table = {.format_version = 3,
                            .schemas = &inferred,
                            .schema_count = 1,
                            .current_schema = &inferred,
                            .specs = &unpartitioned,
                            .spec_count = 1,
                            .default_spec = &unpartitioned};
    TRY(inspect_infer_schema(scope, &file, 1, 3, &inferred, &table.last_column_id, err));
    return register_in(scope, &table, &file, err);
}

status fuzz_parquet(arena *scope, slice input, error *err) {
    return fuzz_footer(scope, input, "PAR1", err);
}

status fuzz_orc(arena *scope, slice input, error *err) {
    return fuzz_footer(scope, input, "ORC", err);
}
