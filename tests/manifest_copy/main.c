/* manifest-copy METADATA-FILE FOLDER VERSION: reads the current snapshot's manifests and writes
 * them again in FOLDER, with list.avro, so that another library can compare the two. */
#include "base/file.h"
#include "table/manifest_io.h"

#include <stdio.h>

static status copy_manifest(arena *scope, const table_metadata *table, int32_t version,
                            const manifest_file *was, const manifest *read, const char *path,
                            manifest_file *row, error *err) {
    manifest_layout layout = {version, was->content, table->current_schema,
                              metadata_spec(table, read->spec_id)};
    if (!layout.spec)
        return FAIL(err, ERR_MALFORMED, "the table has no spec %d", read->spec_id);
    slice contents;
    TRY(manifest_write(scope, &layout, read->entries, read->count, &contents, row, err));
    row->path = path;
    row->sequence_number = was->sequence_number;
    row->added_snapshot_id = was->added_snapshot_id;
    return file_create(path, contents, err);
}

static status copy(const char *metadata_file, const char *folder, int32_t version, error *err) {
    SCRATCH(scope);
    slice contents;
    table_metadata table;
    TRY(file_read(&scope, metadata_file, 64 * MIB, &contents, err));
    TRY(metadata_parse_file(&scope, contents, 64 * MIB, &table, err));
    const snapshot *head = metadata_snapshot(&table, table.current_snapshot_id);
    if (!head)
        return FAIL(err, ERR_NOT_FOUND, "the table is empty");

    storage store = {.due = deadline_in(60000)};
    TRY(location_parse_list(&scope, "/", &store.allowed, err));
    manifest_source source = {.store = &store};
    manifest_list list;
    const manifest *manifests = NULL;
    TRY(manifest_list_load(&scope, &source, head, &list, err));
    TRY(manifests_load(&scope, &source, &list, MANIFEST_WHOLE, &manifests, err));

    manifest_file *rows = NEW_ARRAY(&scope, manifest_file, list.count);
    const char *list_path = text_format(&scope, "%s/list.avro", folder);
    TRY_ALLOC(rows && list_path, err);
    for (size_t i = 0; i < list.count; i++) {
        const char *path = text_format(&scope, "%s/%zu.avro", folder, i);
        TRY_ALLOC(path, err);
        TRY(copy_manifest(&scope, &table, version, &list.files[i], &manifests[i], path, &rows[i],
                          err));
    }
    int64_t added_rows = 0;
    manifest_list_header header = {version, head->id, head->parent_id, head->sequence_number, 0};
    TRY(manifest_list_write(&scope, &header, &(manifest_list){rows, list.count}, &contents,
                            &added_rows, err));
    return file_create(list_path, contents, err);
}

int main(int count, char **arguments) {
    error err = {ERR_INVALID, "usage: manifest-copy METADATA-FILE FOLDER 2|3"};
    if (count == 4 && copy(arguments[1], arguments[2], arguments[3][0] - '0', &err) == OK)
        return 0;
    fprintf(stderr, "%s\n", err.message);
    return 1;
}
