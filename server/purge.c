#include "server/purge.h"

#include "base/map.h"
#include "base/parallel.h"
#include "read/manifest_io.h"
#include "server/swap.h"

enum {
    STEP_MS = 30000, /* for each file, since a whole purge may take long */
    DELETING_THREADS = 8
};

typedef struct {
    call *c;
    location_list folders; /* the dropped table's own */
    map files;             /* URI to location, or to NULL if it must stay */
    bool keeping;          /* the table being walked is not the dropped one */
    bool with_data;
    map manifests_seen;
} purge;

static storage with_new_deadline(const purge *job) {
    storage files = job->c->files;
    files.due = deadline_in(STEP_MS);
    return files;
}

static status note(purge *job, const char *text, error *err) {
    SCRATCH(work);
    arena *scope = job->c->scope;
    location file;
    status parsed = text ? location_parse(&work, text, &file, err) : ERR_INVALID;
    TRY(parsed == ERR_MEMORY ? parsed : OK);
    bool is_inside = false;
    for (size_t i = 0; parsed == OK && i < job->folders.count; i++)
        is_inside |= location_below(&job->folders.items[i], &file) != NULL;
    if (!is_inside)
        return OK;
    map_entry *entry = map_find(&job->files, slice_of(file.uri));
    if (entry && job->keeping)
        entry->value = NULL;
    if (entry || job->keeping)
        return OK;
    location *kept = NEW(scope, location);
    TRY_ALLOC(kept, err);
    TRY(location_parse(scope, text, kept, err));
    TRY_ALLOC(entry = map_insert(scope, &job->files, slice_of(kept->uri)), err);
    entry->value = kept;
    return OK;
}

/* A file of the dropped table that cannot be read only leaves more behind. One of another table
 * might have named something that must stay. */
static status unless_harmless(const purge *job, status result) {
    bool is_lost = result == ERR_NOT_FOUND || result == ERR_MALFORMED || result == ERR_DENIED;
    return is_lost && !job->keeping ? OK : result;
}

static status walk_manifest(purge *job, const manifest_file *row, error *err) {
    SCRATCH(work);
    arena *scope = job->c->scope;
    if (map_find(&job->manifests_seen, slice_of(row->path)))
        return OK;
    const char *path = text_copy(scope, row->path);
    TRY_ALLOC(path && map_insert(scope, &job->manifests_seen, slice_of(path)), err);
    storage files = with_new_deadline(job);
    manifest contents = {0};
    if (job->with_data)
        TRY(manifest_load(&work, &(manifest_source){.store = &files}, row, MANIFEST_NO_STATS,
                          &contents, err));
    for (size_t i = 0; i < contents.count; i++)
        TRY(note(job, contents.entries[i].file.path, err));
    return note(job, path, err);
}

static status walk_snapshot(purge *job, const snapshot *in, error *err) {
    SCRATCH(work);
    storage files = with_new_deadline(job);
    manifest_list rows;
    TRY(manifest_list_load(&work, &(manifest_source){.store = &files}, in, &rows, err));
    for (size_t i = 0; i < rows.count; i++)
        TRY(unless_harmless(job, walk_manifest(job, &rows.files[i], err)));
    return note(job, in->manifest_list, err);
}

static status walk_table(purge *job, const version *state, error *err) {
    static const char *const statistics[] = {"statistics", "partition-statistics"};
    SCRATCH(work);
    table_metadata table;
    TRY(metadata_parse_file(&work, state->metadata.text, DOCUMENT_MOST_BYTES, &table, err));
    job->manifests_seen = (map){0};
    for (size_t i = 0; i < table.snapshot_count; i++)
        TRY(unless_harmless(job, walk_snapshot(job, &table.snapshots[i], err)));
    for (size_t i = 0; i < COUNT_OF(statistics); i++)
        JSON_EACH (file, json_get(state->metadata.parts.root, statistics[i]))
            TRY(note(job, json_text(json_get(file, "statistics-path")), err));
    for (size_t i = 0; i < table.previous_files.count; i++)
        TRY(note(job, table.previous_files.items[i], err));
    return note(job, state->at.location, err);
}

/* A table's folder is taken to be two levels above its metadata file, to spare reading them all. */
static bool overlaps(const purge *job, const location *metadata_file) {
    slice above = slice_of(metadata_file->uri);
    for (int slashes = 0; slashes < 2 && above.size > 0;)
        slashes += above.data[--above.size] == '/';
    for (size_t i = 0; i < job->folders.count; i++) {
        const location *folder = &job->folders.items[i];
        if (location_below(folder, metadata_file) ||
            strncmp(folder->uri, above.data, above.size + 1) == 0)
            return true;
    }
    return false;
}

static status spare_object(purge *job, const store_row *row, error *err) {
    SCRATCH(work);
    pointer at;
    location file;
    TRY(pointer_parse(row->value, &at, err));
    TRY(location_parse(&work, at.location, &file, err));
    if (!overlaps(job, &file))
        return OK;
    if (at.is_view)
        return note(job, at.location, err);
    const version *state = NULL;
    job->c->files.due = deadline_in(STEP_MS);
    TRY(version_read(job->c, at.location, &state, err));
    return walk_table(job, state, err);
}

static status spare_namespace(purge *job, const namespace_name *space, error *err) {
    SCRATCH(work);
    catalog_store *store = job->c->server->settings.store;
    row_list objects = {0}, children = {0};
    TRY(store->list(store, &work, (row_key){space->object_folder, ""}, "", INT32_MAX, &objects,
                    err));
    TRY(store->list(store, &work, (row_key){space->namespace_folder, ""}, "", INT32_MAX, &children,
                    err));
    for (size_t i = 0; i < objects.count; i++)
        TRY_IN(spare_object(job, &objects.items[i], err), err, "%s.%s may share its files",
               space->shown, objects.items[i].key.name);
    for (size_t i = 0; i < children.count; i++) {
        namespace_name child;
        const char *path =
            text_format(&work, "%s%s%s", space->path, *space->path ? LEVEL_SEPARATOR : "",
                        children.items[i].key.name);
        TRY_ALLOC(path, err);
        TRY(namespace_from_path(&work, path, &child, err));
        TRY(spare_namespace(job, &child, err));
    }
    return OK;
}

static status delete_one(void *context, size_t index, arena *scope, error *err) {
    (void)scope;
    const purge *job = context;
    const location *file = job->files.entries.items[index].value;
    storage files = with_new_deadline(job);
    return file ? storage_delete(&files, file, err) : OK;
}

static status find_folders(purge *job, const document *table, error *err) {
    const char *texts[] = {document_location(table), metadata_folder(job->c->scope, table)};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        location *folder = VECTOR_PUSH(job->c->scope, &job->folders);
        TRY_ALLOC(folder && texts[i], err);
        TRY(call_locate(job->c, texts[i], folder, err));
    }
    return OK;
}

status purge_table(call *c, const char *metadata_file, error *err) {
    const version *state = NULL;
    namespace_name root;
    TRY(version_read(c, metadata_file, &state, err));
    /* Spark's snapshot procedure sets gc.enabled=false on tables that borrow their data files. */
    purge job = {.c = c, .with_data = document_flag(&state->metadata.parts, "gc.enabled", true)};
    TRY(find_folders(&job, &state->metadata.parts, err));
    TRY(walk_table(&job, state, err));

    job.keeping = true;
    TRY(namespace_from_path(c->scope, "", &root, err));
    TRY(spare_namespace(&job, &root, err));
    return parallel_for(c->scope, job.files.entries.count, DELETING_THREADS, delete_one, &job, err);
}
