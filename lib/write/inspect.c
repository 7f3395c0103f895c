#include "write/inspect.h"

#include "base/parallel.h"
#include "format/schema_inference.h"

#include <pthread.h>

/* Holds the footer of most files; a larger footer costs a second request. */
static const size_t usual_tail = 64 * KIB;

static status describe(arena *scope, const location *where, slice tail, int64_t size,
                       inspected_file *out, error *err) {
    footer *parsed = NEW(scope, footer);
    TRY_ALLOC(parsed, err);
    TRY_IN(footer_parse(scope, tail, size, parsed, err), err, "%s", where->uri);
    *out = (inspected_file){.where = *where,
                            .size = size,
                            .row_count = parsed->row_count,
                            .extension = parsed->format == FILE_PARQUET ? "parquet" : "orc",
                            .footer = parsed};
    return OK;
}

status inspect_bytes(arena *scope, const location *where, slice contents, inspected_file *out,
                     error *err) {
    return describe(scope, where, contents, (int64_t)contents.size, out, err);
}

typedef struct {
    const storage *store;
    const location *files;
    size_t count;
    inspected_file *out;
    const inspect_progress *progress;
    pthread_mutex_t progress_lock;
    size_t done;
} inspection;

static status inspect_one(void *context, size_t index, arena *scope, error *err) {
    inspection *job = context;
    const location *where = &job->files[index];
    SCRATCH(work);
    slice tail;
    int64_t size = 0;
    size_t needed = 0;
    TRY(storage_read_tail(&work, job->store, where, usual_tail, &tail, &size, err));
    TRY_IN(footer_size(tail, size, &needed, err), err, "%s", where->uri);
    if (needed > tail.size)
        TRY(storage_read_tail(&work, job->store, where, needed, &tail, &size, err));
    TRY(describe(scope, where, tail, size, &job->out[index], err));
    if (job->progress && job->progress->report) {
        pthread_mutex_lock(&job->progress_lock);
        job->progress->report(job->progress->context, ++job->done, job->count);
        pthread_mutex_unlock(&job->progress_lock);
    }
    return OK;
}

status inspect_files(arena *scope, const storage *store, const location *files, size_t count,
                     const inspect_progress *progress, inspected_file *out, error *err) {
    inspection job = {store, files, count, out, progress, PTHREAD_MUTEX_INITIALIZER, 0};
    /* A local footer takes less time than starting a thread does. */
    const size_t local_files_per_thread = 64;
    bool local = count > 0 && files[0].store == STORE_FILE;
    size_t threads = local ? count / local_files_per_thread : count;
    return parallel_for(scope, count, threads, inspect_one, &job, err);
}

status inspect_bind(arena *scope, const table_metadata *table, const inspected_file *files,
                    size_t count, bound_files *out, error *err) {
    *out = (bound_files){.files = NEW_ARRAY(scope, data_file, count), .count = count};
    TRY_ALLOC(out->files, err);
    file_binder *binder = NULL;
    TRY(file_binder_open(scope, table, &binder, err));
    for (size_t i = 0; i < count; i++) {
        const char *uri = files[i].where.uri;
        TRY_IN(file_binder_bind(binder, files[i].footer, &out->files[i], err), err, "%s", uri);
        TRY_IN(file_binder_check_path(binder, uri, !files[i].is_copied, err), err, "%s", uri);
        out->files[i].path = uri;
        const char *warning = file_binder_warning(binder);
        if (warning && !out->warning)
            TRY_ALLOC(out->warning = text_format(scope, "%s: %s", uri, warning), err);
    }
    return file_binder_mapping(binder, &out->name_mapping, err);
}

status inspect_infer_schema(arena *scope, const inspected_file *files, size_t count,
                            int32_t format_version, schema *out, int32_t *last_column_id,
                            error *err) {
    *out = (schema){0};
    if (count == 0)
        return FAIL(err, ERR_INVALID, "there is no file to take a schema from");
    for (size_t i = 0; i < count; i++)
        TRY_IN(schema_inference_add(scope, files[i].footer, format_version, out, err), err, "%s",
               files[i].where.uri);
    return schema_inference_finish(out, last_column_id, err);
}
