/* Each step runs over the batches side by side. A fault of one batch refuses that batch alone; a
 * passing fault, such as a timeout, fails the step for all. A batch with an id also gets a digest
 * of its files' names, or of their contents if they are to be uploaded. */
#include "ingest/batch_files.h"

#include "base/file.h"
#include "base/parallel.h"
#include "ingest/pattern.h"

#include <stdlib.h>

typedef struct {
    batch_group *all;
    const table_reply *table;
    const storage *store;
    status (*step)(const void *job, batch_files *item, arena *scope, error *err);
    VECTOR(batch_files *) items;
} group_job;

status batch_refuse(batch_files *item, const error *cause, error *err) {
    if (cause->code == ERR_MEMORY || cause->code == ERR_UNAVAILABLE || cause->code == ERR_TIMEOUT) {
        *err = *cause;
        return err->code;
    }
    item->refused = true;
    item->batch->failure = *cause;
    return OK;
}

static status run_step(void *context, size_t index, arena *scope, error *err) {
    const group_job *job = context;
    batch_files *item = job->items.items[index];
    error cause;
    return job->step(job, item, scope, &cause) == OK ? OK : batch_refuse(item, &cause, err);
}

static status run_job(group_job *job, bool (*needs)(const batch_files *item), error *err) {
    SCRATCH(work);
    size_t threads = 1; /* local files are not worth more */
    for (size_t i = 0; i < job->all->count; i++) {
        batch_files *item = &job->all->items[i];
        if (item->refused || !needs(item))
            continue;
        batch_files **slot = VECTOR_PUSH(&work, &job->items);
        TRY_ALLOC(slot, err);
        *slot = item;
        threads += !item->batch->upload;
    }
    return parallel_for(job->all->scope, job->items.count, threads, run_step, job, err);
}

static status check_staged(const table_staging *staging, const location *root, error *err) {
    if (staging->prefixes.count == 0)
        return FAIL(err, ERR_DENIED,
                    "SQL may not register files in this table; give it a staging-prefix in a "
                    "[table.NAME] section of the config");
    if (!staging_holds(staging, root))
        return FAIL(err, ERR_DENIED, "%s is outside the table's staging-prefix", root->uri);
    return OK;
}

static status add_named(const group_job *job, batch_files *item, const char *name, arena *scope,
                        error *err) {
    location pattern;
    location root;
    TRY(location_parse(scope, name, &pattern, err));
    TRY(pattern_root(scope, &pattern, &root, err));
    if (job->all->options->for_sql)
        TRY(check_staged(job->all->staging, &root, err));
    if (item->batch->upload && pattern.store != STORE_FILE)
        return FAIL(err, ERR_INVALID, "%s is not a local file, so it cannot be uploaded", name);
    if (item->batch->upload) {
        storage disk = upload_disk();
        return pattern_expand(scope, &disk, &pattern, &item->files, err);
    }
    if (!location_same_bucket(&pattern, &job->table->table_folder))
        return FAIL(err, ERR_INVALID,
                    "%s is in another bucket or store than the table (%s), where ClickHouse could "
                    "not read it; copy it there, or upload it with 'icefence ingest'",
                    pattern.uri, job->table->table_folder.uri);
    TRY(storage_locate(scope, job->store, root.uri, &root, err));
    return pattern_expand(scope, job->store, &pattern, &item->files, err);
}

static int by_uri(const void *a, const void *b) {
    return strcmp(((const location *)a)->uri, ((const location *)b)->uri);
}

static int by_digest(const void *a, const void *b) {
    return memcmp(a, b, sizeof(digest));
}

static status note_sources(batch_files *item, arena *scope, error *err) {
    storage disk = upload_disk();
    TRY_ALLOC(item->sources = NEW_ARRAY(scope, stored_file, item->files.count + 1), err);
    for (size_t i = 0; i < item->files.count; i++) {
        TRY(storage_stat(&disk, &item->files.items[i], &item->sources[i], err));
        if ((size_t)item->sources[i].size > UPLOAD_MOST_BYTES)
            return FAIL(err, ERR_LIMIT, "%s is over the upload limit of %zu bytes; split it",
                        item->files.items[i].uri, UPLOAD_MOST_BYTES);
    }
    return OK;
}

static status identify(batch_files *item, error *err) {
    SCRATCH(scope);
    digest *parts = NEW_ARRAY(&scope, digest, item->files.count + 1);
    TRY_ALLOC(parts, err);
    for (size_t i = 0; i < item->files.count; i++) {
        SCRATCH(work);
        slice name = slice_of(item->files.items[i].uri);
        byte_source subject = slice_as_source(&name);
        if (item->batch->upload)
            TRY(upload_open(&work, &item->sources[i], &subject, err));
        TRY(sha256_of_source(&subject, &parts[i], err));
    }
    qsort(parts, item->files.count, sizeof *parts, by_digest);
    slice joined = {(const char *)parts, item->files.count * sizeof *parts};
    TRY_ALLOC(sha256(joined, &item->identity), err);
    return OK;
}

static status list_files(const void *context, batch_files *item, arena *scope, error *err) {
    const batch *given = item->batch;
    item->files = (location_list){0};
    if (given->files.count == 0 && !(given->id.writer && given->id.number == ABSENT))
        return FAIL(err, ERR_INVALID, "the batch names no file");
    for (size_t i = 0; i < given->files.count; i++)
        TRY(add_named(context, item, given->files.items[i], scope, err));
    if (item->files.count > 1)
        qsort(item->files.items, item->files.count, sizeof(location), by_uri);
    for (size_t i = 0; i < item->files.count; i++) {
        const char *uri = item->files.items[i].uri;
        if (i > 0 && text_equal(uri, item->files.items[i - 1].uri))
            return FAIL(err, ERR_INVALID, "%s is named twice", uri);
        if (!given->upload && !utf8_valid(slice_of(uri)))
            return FAIL(err, ERR_INVALID, "the name of %s is not UTF-8", uri);
    }
    const batch_group *all = ((const group_job *)context)->all;
    if (all->options->for_sql && given->id.writer)
        TRY(staging_check_writer(all->staging, given->id.writer, &item->files, err));
    if (given->upload)
        TRY(note_sources(item, scope, err));
    if (given->id.text)
        TRY(identify(item, err));
    item->listed = true;
    return OK;
}

static bool needs_listing(const batch_files *item) {
    return !item->listed;
}

status batch_group_list(batch_group *all, const table_reply *table, const storage *store,
                        error *err) {
    return run_job(&(group_job){all, table, store, list_files, {0}}, needs_listing, err);
}

static void report_footers(void *context, size_t done, size_t total) {
    const commit_progress *progress = context;
    progress->report(progress->context, "reading footers", done, total);
}

static status read_footers(const void *context, batch_files *item, arena *scope, error *err) {
    const group_job *job = context;
    commit_progress outer = job->all->options->progress;
    inspect_progress progress = {report_footers, &outer};
    storage disk = upload_disk();
    inspected_file *files = NEW_ARRAY(scope, inspected_file, item->files.count + 1);
    TRY_ALLOC(files, err);
    TRY(inspect_files(scope, item->batch->upload ? &disk : job->store, item->files.items,
                      item->files.count, outer.report && job->items.count == 1 ? &progress : NULL,
                      files, err));
    for (size_t i = 0; i < item->files.count; i++)
        files[i].is_copied = item->batch->upload;
    item->inspected = files;
    return OK;
}

static bool needs_footers(const batch_files *item) {
    return item->wanted && !item->inspected;
}

status batch_group_read_footers(batch_group *all, const storage *store, error *err) {
    return run_job(&(group_job){all, NULL, store, read_footers, {0}}, needs_footers, err);
}
