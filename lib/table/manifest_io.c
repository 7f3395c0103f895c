/* These files never change, so each is parsed once and cached. Those that the cache lacks are
 * fetched side by side. A v1 snapshot may name its manifests without a list, and then one is made
 * up from them. */
#include "table/manifest_io.h"

#include "base/parallel.h"

#include <inttypes.h>

/* A manifest if there is a `row`, and otherwise a manifest list. */
typedef struct {
    const char *path;
    const manifest_file *row;
    manifest_detail detail;
    const snapshot *owner; /* of a list */
} wanted_file;

typedef union {
    manifest_list list;
    manifest entries;
} parsed_file;

/* A list that was cut off after its Avro header still parses, as an empty one. */
static status check_emptiness(const snapshot *of, error *err) {
    SCRATCH(work);
    pairs summary = {0};
    TRY(snapshot_summary(&work, of, &summary, err));
    if (pairs_int(&summary, "total-data-files", 0) > 0)
        return FAIL(err, ERR_MALFORMED, "manifest list %s is empty, but its snapshot has files",
                    of->manifest_list);
    return OK;
}

static status fetch(arena *scope, const manifest_source *source, const location *where,
                    const wanted_file *wanted, const parsed_file **out, error *err) {
    SCRATCH(work);
    slice contents;
    TRY(storage_read(&work, source->store, where, MANIFEST_MOST_BYTES, &contents, err));
    parsed_file *file = NEW(scope, parsed_file);
    TRY_ALLOC(*out = file, err);
    if (wanted->row)
        TRY_IN(manifest_parse_for(scope, contents, wanted->row, wanted->detail, source->columns,
                                  &file->entries, err),
               err, "manifest %s", where->uri);
    else
        TRY_IN(manifest_list_parse(scope, contents, &file->list, err), err, "manifest list %s",
               where->uri);
    return !wanted->row && file->list.count == 0 ? check_emptiness(wanted->owner, err) : OK;
}

/* Entries inherit from their row, and two lists can give one manifest different row ids. */
static const char *cache_key(arena *work, const manifest_source *source, const location *where,
                             const wanted_file *wanted) {
    const char *space = source->cache_space ? source->cache_space : "";
    const manifest_file *row = wanted->row;
    if (!row)
        return text_format(work, "manifest-list %s %s", space, where->uri);
    buf key = buf_make(work, SIZE_MAX / 4);
    buf_format(&key, "manifest %d", wanted->detail);
    for (size_t i = 0; source->columns && i < source->columns->count; i++)
        buf_format(&key, ",%d", source->columns->items[i]);
    buf_format(&key, " %d %" PRId64 " %" PRId64 " %" PRId64 " %s %s", row->spec_id,
               row->added_snapshot_id, row->sequence_number, row->first_row_id, space, where->uri);
    return key.failure == OK ? key.data : NULL;
}

static status load(arena *scope, const manifest_source *source, const wanted_file *wanted,
                   const parsed_file **out, error *err) {
    SCRATCH(work);
    location where;
    TRY(storage_locate(&work, source->store, wanted->path, &where, err));
    if (!source->parsed)
        return fetch(scope, source, &where, wanted, out, err);
    const char *key = cache_key(&work, source, &where, wanted);
    TRY_ALLOC(key, err);
    if ((*out = cache_get(source->parsed, slice_of(key), scope)))
        return OK;
    SCRATCH(contents);
    TRY(fetch(&contents, source, &where, wanted, out, err));
    TRY_ALLOC(cache_put(source->parsed, slice_of(key), &contents, *out, scope), err);
    return OK;
}

status manifest_load(arena *scope, const manifest_source *source, const manifest_file *row,
                     manifest_detail detail, manifest *out, error *err) {
    if (row->key_metadata.size > 0)
        return FAIL(err, ERR_UNSUPPORTED, "manifest %s is encrypted", row->path);
    const parsed_file *file = NULL;
    TRY(load(scope, source, &(wanted_file){row->path, row, detail, NULL}, &file, err));
    *out = file->entries;
    return OK;
}

typedef struct {
    const manifest_source *source;
    const manifest_list *rows;
    manifest_detail detail;
    manifest *loaded;
    VECTOR(size_t) missed;
} load_job;

static bool take_cached(arena *scope, const load_job *job, size_t index) {
    SCRATCH(work);
    const manifest_file *row = &job->rows->files[index];
    location where;
    error ignored; /* the load that follows a miss reports it */
    if (!job->source->parsed ||
        storage_locate(&work, job->source->store, row->path, &where, &ignored) != OK)
        return false;
    const char *key =
        cache_key(&work, job->source, &where, &(wanted_file){row->path, row, job->detail, NULL});
    const parsed_file *file = key ? cache_get(job->source->parsed, slice_of(key), scope) : NULL;
    if (file)
        job->loaded[index] = file->entries;
    return file != NULL;
}

static status load_missed(void *context, size_t position, arena *scope, error *err) {
    const load_job *job = context;
    size_t index = job->missed.items[position];
    return manifest_load(scope, job->source, &job->rows->files[index], job->detail,
                         &job->loaded[index], err);
}

status manifests_load(arena *scope, const manifest_source *source, const manifest_list *rows,
                      manifest_detail detail, const manifest **out, error *err) {
    SCRATCH(work);
    load_job job = {source, rows, detail, NEW_ARRAY(scope, manifest, rows->count), {0}};
    TRY_ALLOC(*out = job.loaded, err);
    /* Starting threads costs more than a hit, so they get only the misses. */
    for (size_t i = 0; i < rows->count; i++) {
        if (take_cached(scope, &job, i))
            continue;
        size_t *index = VECTOR_PUSH(&work, &job.missed);
        TRY_ALLOC(index, err);
        *index = i;
    }
    return parallel_for(scope, job.missed.count, PARALLEL_MOST_THREADS, load_missed, &job, err);
}

static status make_up_rows(arena *scope, const manifest_source *source, const snapshot *of,
                           manifest_list *out, error *err) {
    json *paths = NULL;
    TRY(json_get_array(of->source, "manifests", JSON_REQUIRED, &paths, err));
    manifest_file *rows = NEW_ARRAY(scope, manifest_file, json_count(paths));
    TRY_ALLOC(rows, err);
    *out = (manifest_list){rows, 0};
    JSON_EACH (path, paths) {
        if (!json_text(path))
            return FAIL(err, ERR_MALFORMED, "\"manifests\" holds something other than paths");
        manifest_file *row = &rows[out->count++];
        *row = manifest_file_make();
        row->sequence_number = row->min_sequence_number = 0;
        TRY_ALLOC(row->path = text_copy(scope, json_text(path)), err);
    }

    SCRATCH(work);
    const manifest *loaded = NULL;
    TRY(manifests_load(&work, source, out, MANIFEST_NO_STATS, &loaded, err));
    for (size_t i = 0; i < out->count; i++) {
        rows[i].length = loaded[i].length;
        rows[i].spec_id = loaded[i].spec_id;
        manifest_file_count(&rows[i], loaded[i].entries, loaded[i].count);
        rows[i].added_snapshot_id = of->id;
        for (size_t k = 0; k < loaded[i].count; k++) {
            const manifest_entry *entry = &loaded[i].entries[k];
            if (entry->status != ENTRY_EXISTING && entry->snapshot_id != ABSENT)
                rows[i].added_snapshot_id = entry->snapshot_id;
        }
    }
    return OK;
}

status manifest_list_load(arena *scope, const manifest_source *source, const snapshot *of,
                          manifest_list *out, error *err) {
    if (!of->manifest_list)
        return make_up_rows(scope, source, of, out, err);
    const parsed_file *file = NULL;
    TRY(load(scope, source, &(wanted_file){.path = of->manifest_list, .owner = of}, &file, err));
    *out = file->list;
    return OK;
}
