/* Footers are cached in two steps: a file maps to its shape, which stands for its columns, and a
 * shape maps to one footer. Most files share a shape, so a wide table costs no more per file than a
 * narrow one. */
#include "plan/file_layout.h"

#include "base/parallel.h"
#include "table/footer_fetch.h"

#include <inttypes.h>

typedef struct {
    const manifest_source *source;
    const table_file *files;
    const file_layout **layouts;
    VECTOR(size_t) missed;
} layout_job;

/* A path that left the table may return with other bytes, and is then another snapshot's. */
static slice file_key(arena *work, const manifest_source *source, const table_file *file) {
    int64_t added_by = file->entry ? file->entry->snapshot_id : ABSENT;
    return slice_of(text_format(work, "shape %" PRId64 " %" PRId64 " %s %s", added_by,
                                file->file->size, source->cache_space, file->where.uri));
}

static slice shape_key(const digest *shape) {
    return (slice){(const char *)shape->bytes, sizeof shape->bytes};
}

static void describe(buf *out, const file_column *column) {
    const char *name = column->name ? column->name : "";
    buf_format(out, "(%zu:%s %d %d %d %d %d", strlen(name), name, column->id, column->type,
               column->precision, column->scale, column->length);
    for (size_t i = 0; i < column->child_count; i++)
        describe(out, &column->children[i]);
    buf_char(out, ')');
}

static status read_footer(arena *scope, const storage *store, const location *where,
                          file_layout *out, error *err) {
    SCRATCH(work);
    TRY(footer_fetch(scope, store, where, &out->sample, err));

    buf shape = buf_make(&work, FOOTER_MOST_BYTES);
    buf_int(&shape, out->sample.format);
    for (size_t i = 0; i < out->sample.root.child_count; i++)
        describe(&shape, &out->sample.root.children[i]);
    TRY(buf_check(&shape, "a file's schema", err));
    TRY_ALLOC(sha256(buf_contents(&shape), &out->shape), err);
    return OK;
}

static status load_missed(void *context, size_t position, arena *scope, error *err) {
    const layout_job *job = context;
    size_t index = job->missed.items[position];
    cache *known = job->source->parsed;
    SCRATCH(work);
    SCRATCH(contents);
    file_layout *read = NEW(&contents, file_layout);
    TRY_ALLOC(read, err);
    status result = read_footer(&contents, job->source->store, &job->files[index].where, read, err);
    if (result == ERR_MALFORMED || result == ERR_LIMIT || result == ERR_DENIED)
        return err->code = ERR_UNSUPPORTED; /* ClickHouse has its own parser and its own keys */
    TRY(result);

    SCRATCH(note);
    digest *shape = NEW(&note, digest);
    slice key = file_key(&work, job->source, &job->files[index]);
    TRY_ALLOC(shape && key.data, err);
    *shape = read->shape;
    if (!(job->layouts[index] = cache_get(known, shape_key(shape), scope))) {
        TRY_ALLOC(cache_put(known, shape_key(shape), &contents, read, scope), err);
        job->layouts[index] = read;
    }
    TRY_ALLOC(cache_put(known, key, &note, shape, &work), err);
    return OK;
}

static status check_format(const table_file *file, error *err) {
    const char *format = file->file->format;
    if (!text_equal(format, "PARQUET") && !text_equal(format, "ORC"))
        return FAIL(err, ERR_UNSUPPORTED, "%s is in the format %s", file->where.uri, format);
    if (file->file->key_metadata.size > 0)
        return FAIL(err, ERR_UNSUPPORTED, "%s is encrypted", file->where.uri);
    return OK;
}

status file_layouts_load(arena *scope, const manifest_source *source, const table_file *files,
                         size_t count, const file_layout ***out, error *err) {
    SCRATCH(work);
    layout_job job = {source, files, NEW_ARRAY(scope, const file_layout *, count), {0}};
    TRY_ALLOC(*out = job.layouts, err);
    for (size_t i = 0; i < count; i++) {
        TRY(check_format(&files[i], err));
        slice key = file_key(&work, source, &files[i]);
        TRY_ALLOC(key.data, err);
        const digest *shape = cache_get(source->parsed, key, &work);
        if (shape && (job.layouts[i] = cache_get(source->parsed, shape_key(shape), scope)))
            continue;
        size_t *index = VECTOR_PUSH(&work, &job.missed);
        TRY_ALLOC(index, err);
        *index = i;
    }
    size_t threads = count > 0 ? footer_fetch_threads(&files[0].where, job.missed.count) : 0;
    return parallel_for(scope, job.missed.count, threads, load_missed, &job, err);
}
