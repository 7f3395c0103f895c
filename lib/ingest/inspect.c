/* Fetches many footers in parallel, and passes them to file_binding.c or schema_inference.c. It
 * adds the file's name to their errors. */
#include "ingest/inspect.h"

#include "base/parallel.h"
#include "ingest/schema_inference.h"
#include "table/footer_fetch.h"

#include <pthread.h>

static inspected_file describe(const location *where, const footer *parsed) {
    return (inspected_file){.where = *where,
                            .size = parsed->file_size,
                            .row_count = parsed->row_count,
                            .extension = parsed->format == FILE_PARQUET ? "parquet" : "orc",
                            .footer = parsed};
}

status inspect_bytes(arena *scope, const location *where, slice contents, inspected_file *out,
                     error *err) {
    footer *parsed = NEW(scope, footer);
    TRY_ALLOC(parsed, err);
    TRY_IN(footer_parse(scope, contents, (int64_t)contents.size, parsed, err), err, "%s",
           where->uri);
    *out = describe(where, parsed);
    return OK;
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
    footer *parsed = NEW(scope, footer);
    TRY_ALLOC(parsed, err);
    TRY(footer_fetch(scope, job->store, where, parsed, err));
    job->out[index] = describe(where, parsed);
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
    size_t threads = count > 0 ? footer_fetch_threads(files, count) : 0;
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
