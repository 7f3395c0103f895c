/* Hands written files to a commit, or deletes them. Until that commit they look like orphans, so
 * they are treated as registered files are: looked for once the table is loaded, and from then on
 * guarded by the deletion notices. */
#include "export/data_writer.h"

#include "base/parallel.h"
#include "base/trace.h"

enum {
    DELETE_TIMEOUT_MS = 10 * 1000,
    DELETE_MS_PER_FILE = 20
};

typedef struct {
    const written_files *written;
    const storage *store;
} file_loop;

static status find_one(void *context, size_t index, arena *scope, error *err) {
    (void)scope;
    const file_loop *loop = context;
    stored_file info;
    status result = storage_stat(loop->store, &loop->written->files.items[index].where, &info, err);
    if (result == ERR_NOT_FOUND)
        error_advise(err, "it was deleted before its commit; give gc a longer grace period");
    return result;
}

status written_files_plan(written_files *written, snapshot_commit *commit, commit_plan *plan,
                          int64_t data_sequence_number, error *err) {
    if (written->files.count == 0)
        return OK;
    arena *scope = plan->change.scope;
    const table_metadata *table = commit->base.metadata;
    const partition_spec *spec = metadata_spec(table, written->spec_id);
    if (!text_equal(table->uuid, written->table_uuid) || !spec ||
        table->current_schema->id != written->schema_id)
        return FAIL(err, ERR_FENCED,
                    "the table was replaced or altered while its files were being written; run "
                    "this again");
    snapshot_commit_expect(commit, written->files.count + plan->registered.count, 0);
    if (!written->seen_in_store)
        TRY(parallel_for(scope, written->files.count, PARALLEL_MOST_THREADS, find_one,
                         &(file_loop){written, &commit->table.store}, err));
    written->seen_in_store = true;
    for (size_t i = 0; i < written->files.count; i++) {
        const written_file *each = &written->files.items[i];
        data_file file = each->file;
        location *registered = VECTOR_PUSH(scope, &plan->registered);
        TRY_ALLOC(registered && (file.path = base_spell(scope, &commit->base, &each->where)), err);
        *registered = each->where;
        TRY(change_add_file(&plan->change, spec, &file, data_sequence_number, err));
    }
    return OK;
}

static status delete_one(void *context, size_t index, arena *scope, error *err) {
    (void)scope;
    const file_loop *loop = context;
    const location *where = &loop->written->files.items[index].where;
    TRACE("export", "deleting %s, which will not be committed", where->uri);
    return storage_delete(loop->store, where, err);
}

void written_files_discard(const written_files *written, const storage *store) {
    SCRATCH(scope);
    error ignored;
    storage timed = *store;
    timed.due = deadline_in(DELETE_TIMEOUT_MS + (int64_t)written->files.count * DELETE_MS_PER_FILE);
    (void)parallel_for(&scope, written->files.count, PARALLEL_MOST_THREADS, delete_one,
                       &(file_loop){written, &timed}, &ignored);
}

status written_files_commit(arena *scope, const write_request *request,
                            const written_files *written, snapshot_commit *commit, error *err) {
    const resolved_table *table = request->table;
    status result = snapshot_commit_run(scope, request->client, &table->ref, commit, err);
    commit_state state = commit->run.machine.state;
    if ((state == COMMIT_FAILED || state == COMMIT_UNNEEDED) && !request->dry_run)
        written_files_discard(written, &table->store);
    if (result != OK && !commit->run.error_names_table)
        error_prefix(err, "%s", table->name);
    return result;
}
