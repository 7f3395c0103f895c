/* Deletes the files of a table that was dropped with purgeRequested=true.
 *
 * It collects what the table's last metadata reaches in the table's own folders. Then it collects
 * what must stay: all that the table's neighbours reach (upkeep/neighbours.h), whether they are in
 * this catalog or only have a metadata file in those folders. It deletes the difference. If a
 * neighbour cannot be read, it deletes nothing. */
#include "server/purge.h"

#include "base/assert.h"
#include "base/gzip.h"
#include "base/parallel.h"
#include "base/trace.h"
#include "iceberg/name_mapping.h"
#include "server/swap.h"
#include "storage/alias.h"
#include "upkeep/neighbours.h"

#include <strings.h>

enum {
    STEP_MS = 30000, /* for each file or group of files, since a whole purge may take long */
    DELETING_THREADS = 8
};

typedef struct {
    call *c;
    table_metadata table; /* the dropped one */
    location metadata_file;
    location_list folders; /* its location, and then its metadata folder */
    reachable_files own;
    reachable_files kept;
    map pointers_seen;
    location_list deleting;
} purge;

static storage with_new_deadline(const purge *job) {
    storage files = job->c->files;
    files.due = deadline_in(STEP_MS);
    return files;
}

static status read_json(arena *scope, const purge *job, const location *file, json **out,
                        error *err) {
    static const char *const unread[] = {METADATA_RAW_PATHS(""), NULL};
    storage files = with_new_deadline(job);
    slice contents;
    TRY(storage_read(scope, &files, file, DOCUMENT_MOST_BYTES, &contents, err));
    TRY(gzip_unwrap(scope, contents, DOCUMENT_MOST_BYTES, &contents, err));
    return json_parse_padded(scope, contents, unread, out, err);
}

static status add_table(const purge *job, reachable_files *set, const location *file,
                        const table_metadata *table, error *err) {
    TRY(reachable_add(set, FILE_OTHER, file->uri, err));
    return reachable_add_table(set, &(manifest_source){.store = &job->c->files}, table, err);
}

/* Spark's snapshot procedure sets gc.enabled=false on a table that borrows its data files. */
static bool owns_its_data(const json *metadata) {
    const char *enabled = json_text(json_get(json_get(metadata, "properties"), "gc.enabled"));
    return !enabled || strcasecmp(enabled, "true") == 0;
}

/* Engines set a name mapping when they add files that were written for something else. */
static bool may_borrow_files(const json *metadata) {
    return !owns_its_data(metadata) ||
           json_get(json_get(metadata, "properties"), NAME_MAPPING_PROPERTY);
}

/* Whether the folder two levels above a metadata file, which is usually its table's, overlaps ours.
 */
static bool lies_nearby(const purge *job, const location *metadata_file) {
    slice above = slice_of(metadata_file->uri);
    for (int slashes = 0; slashes < 2 && above.size > 0;)
        slashes += above.data[--above.size] == '/';
    for (size_t i = 0; i < job->folders.count; i++)
        if (strncmp(job->folders.items[i].uri, above.data, above.size + 1) == 0)
            return true;
    return folders_contain(&job->folders, metadata_file);
}

/* Damage to a table counts only if something connects the table with our folders. Otherwise one
 * broken table would stop every purge in the catalog. */
static status keep_files_of(purge *job, const pointer *at, error *err) {
    SCRATCH(work);
    location file;
    json *metadata = NULL;
    TRY(location_parse(&work, at->location, &file, err));
    if (at->is_view)
        return reachable_add(&job->kept, FILE_OTHER, file.uri, err);
    status result = read_json(&work, job, &file, &metadata, err);
    if (result == ERR_NOT_FOUND || result == ERR_MALFORMED || result == ERR_DENIED) {
        for (size_t i = 0; i < job->folders.count; i++) {
            TRY(location_respell(&work, &job->folders.items[i], &file, err));
            if (lies_nearby(job, &file))
                return result;
        }
        return OK;
    }
    TRY(result);

    bool overlaps = false;
    TRY(neighbour_overlaps(&job->folders, job->table.uuid, file.uri, metadata, &overlaps, err));
    if (!overlaps && !may_borrow_files(metadata))
        return OK;
    table_metadata other;
    result = metadata_parse(&work, metadata, &other, err);
    if (result != OK)
        return overlaps || result == ERR_MEMORY ? result : OK;
    TRACE("purge", "keeping all that %s reaches", file.uri);
    job->kept.skips_unreadable = !overlaps;
    result = add_table(job, &job->kept, &file, &other, err);
    job->kept.skips_unreadable = false;
    return result;
}

static status search_object(purge *job, const store_row *row, error *err) {
    arena *scope = job->c->scope;
    if (map_find(&job->pointers_seen, slice_of(row->value)))
        return OK;
    const char *value = text_copy(scope, row->value);
    TRY_ALLOC(value && map_insert(scope, &job->pointers_seen, slice_of(value)), err);
    pointer at;
    TRY(pointer_parse(value, &at, err));
    return keep_files_of(job, &at, err);
}

static status search_namespace(purge *job, const namespace_name *space, error *err) {
    SCRATCH(work);
    catalog_store *store = job->c->server->settings.store;
    row_list objects = {0}, children = {0};
    TRY(store->list(store, &work, (row_key){space->object_folder, ""}, "", INT32_MAX, &objects,
                    err));
    TRY(store->list(store, &work, (row_key){space->namespace_folder, ""}, "", INT32_MAX, &children,
                    err));
    for (size_t i = 0; i < objects.count; i++)
        TRY_IN(search_object(job, &objects.items[i], err), err, "%s.%s may share its files",
               space->shown, objects.items[i].key.name);
    for (size_t i = 0; i < children.count; i++) {
        namespace_name child;
        const char *path =
            text_format(&work, "%s%s%s", space->path, *space->path ? LEVEL_SEPARATOR : "",
                        children.items[i].key.name);
        TRY_ALLOC(path, err);
        TRY(namespace_from_path(&work, path, &child, err));
        TRY(search_namespace(job, &child, err));
    }
    return OK;
}

static status search_folders(purge *job, error *err) {
    SCRATCH(work);
    folder_listing listing = {0};
    /* A copy writes its metadata where the table did. */
    TRY(folder_listing_add(&work, &job->c->files, &job->folders.items[1], &listing, err));
    folder_search search = {.listing = &listing,
                            .store = &job->c->files,
                            .most_bytes = DOCUMENT_MOST_BYTES,
                            .table = &job->table,
                            .metadata_file = job->metadata_file,
                            .is_dropped = true,
                            .may_have_copies = true};
    TRY(neighbours_in_folders(&search, &job->kept, err));
    for (size_t i = 0; i < search.possible_copies.count; i++) {
        const char *note = text_format(&work, "kept the files of %s, which may belong to a copy",
                                       search.possible_copies.items[i]);
        TRY_ALLOC(note, err);
        server_log(job->c->server, "purge", note);
    }
    return OK;
}

/* A neighbour may name our files by another name of their container. */
static status keep_aliases(purge *job, const location *folder, file_role role, error *err) {
    const map *files = &job->kept.files[role];
    for (size_t i = 0, count = files->entries.count; i < count; i++) {
        SCRATCH(work);
        location file;
        TRY(location_parse(&work, files->entries.items[i].key.data, &file, err));
        TRY(location_respell(&work, folder, &file, err));
        TRY(reachable_add(&job->kept, role, file.uri, err));
    }
    return OK;
}

static status delete_one(void *context, size_t index, arena *scope, error *err) {
    (void)scope;
    const purge *job = context;
    const location *file = &job->deleting.items[index];
    storage files = with_new_deadline(job);
    ASSERT(!reachable_contains(&job->kept, file->uri));
    TRACE("purge", "deleting %s", file->uri);
    return storage_delete(&files, file, err);
}

static status delete_role(purge *job, file_role role, error *err) {
    SCRATCH(work);
    const map *files = &job->own.files[role];
    job->deleting = (location_list){0};
    for (size_t i = 0; i < files->entries.count; i++) {
        location file;
        TRY(location_parse(&work, files->entries.items[i].key.data, &file, err));
        if (!folders_contain(&job->folders, &file) || reachable_contains(&job->kept, file.uri))
            continue;
        location *slot = VECTOR_PUSH(&work, &job->deleting);
        TRY_ALLOC(slot, err);
        *slot = file;
    }
    return parallel_for(&work, job->deleting.count, DELETING_THREADS, delete_one, job, err);
}

static status open_table(purge *job, const char *metadata_file, error *err) {
    call *c = job->c;
    const version *state = NULL;
    TRY(version_read(c, metadata_file, &state, err));
    TRY(call_locate(c, metadata_file, &job->metadata_file, err));
    TRY(metadata_parse_file(c->scope, state->metadata.text, DOCUMENT_MOST_BYTES, &job->table, err));
    const char *folders[] = {job->table.location,
                             metadata_folder(c->scope, &state->metadata.parts)};
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        location *folder = VECTOR_PUSH(c->scope, &job->folders);
        TRY_ALLOC(folder && folders[i], err);
        TRY(call_locate(c, folders[i], folder, err));
    }
    return OK;
}

status purge_table(call *c, const char *metadata_file, error *err) {
    ASSERT(c->committed);
    purge job = {.c = c};
    namespace_name root;
    TRY(open_table(&job, metadata_file, err));
    job.kept = (reachable_files){
        .scope = c->scope, .with_data = owns_its_data(job.table.source), .step_ms = STEP_MS};
    job.own = job.kept;
    /* What cannot be read of the dropped table only leaves more files behind. */
    job.own.with_removed = job.own.skips_unreadable = true;
    TRY(add_table(&job, &job.own, &job.metadata_file, &job.table, err));

    /* The catalog is searched twice, for tables that were renamed, registered or changed meanwhile.
     * The second search reads only those. */
    TRY(namespace_from_path(c->scope, "", &root, err));
    TRY(search_namespace(&job, &root, err));
    TRY(search_folders(&job, err));
    TRY(search_namespace(&job, &root, err));
    for (size_t i = 0; i < job.folders.count; i++)
        if (location_is_on_azure(&job.folders.items[i]))
            for (file_role role = FILE_DATA; role <= FILE_OTHER; role++)
                TRY(keep_aliases(&job, &job.folders.items[i], role, err));
    for (file_role role = FILE_DATA; role <= FILE_OTHER; role++)
        TRY(delete_role(&job, role, err));
    return OK;
}
