/* An operation for the tests of the snapshot producer: it commits any change to the files of an
 * unpartitioned table, so that other engines can read the result.
 *
 * Usage: edit-files CONFIG TABLE OPERATION READ-SNAPSHOT-ID FILE...
 * A FILE is "remove,URI", "data,URI,ROWS,BYTES" or "deletes,URI,ROWS,BYTES". */
#include "api/open.h"
#include "commit/snapshot_commit.h"

#include <stdio.h>
#include <stdlib.h>

static status plan(snapshot_commit *commit, commit_plan *out, error *err) {
    char **arguments = commit->context;
    TRY_ALLOC(out->read = NEW(out->change.scope, read_set), err);
    *out->read =
        (read_set){.snapshot_id = strtoll(arguments[0], NULL, 10), .sequence_number = ABSENT};
    for (char **argument = arguments + 1; *argument; argument++) {
        text_list parts = {0};
        TRY_ALLOC(text_split(out->change.scope, *argument, ',', &parts), err);
        data_file file = data_file_make();
        file.path = parts.items[1];
        if (text_equal(parts.items[0], "remove")) {
            table_file *read = VECTOR_PUSH(out->change.scope, &out->read->files);
            TRY_ALLOC(read, err);
            TRY(location_parse(out->change.scope, file.path, &read->where, err));
            TRY(change_remove_file(&out->change, &file, err));
            continue;
        }
        file.content = text_equal(parts.items[0], "data") ? CONTENT_DATA : CONTENT_POSITION_DELETES;
        file.format = "PARQUET";
        file.record_count = strtoll(parts.items[2], NULL, 10);
        file.size = strtoll(parts.items[3], NULL, 10);
        TRY(change_add_file(&out->change, commit->base.metadata->default_spec, &file, ABSENT, err));
    }
    return OK;
}

static status run(char **arguments, error *err) {
    SCRATCH(scope);
    client *from = NULL;
    table_ref table;
    TRY(client_open(&scope, arguments[0], &from, err));
    TRY(table_ref_parse(&scope, slice_of(arguments[1]), &table, err));
    snapshot_operation operation = {.name = arguments[2], .plan = plan};
    snapshot_commit commit = {
        .operation = &operation, .context = arguments + 3, .needs_history = true};
    return snapshot_commit_run(&scope, from, &table, &commit, err);
}

int main(int count, char **arguments) {
    error err = {ERR_INVALID, "too few arguments"};
    if (count > 5 && run(arguments + 1, &err) == OK)
        return 0;
    fprintf(stderr, "%s\n", err.message);
    return 1;
}
