/* Enforces the first half of W2 (Files first): outputs_write returns only once every file is
 * complete, and no name is written with two contents or used again after its deletion. */
#include "commit/outputs.h"

#include "base/assert.h"
#include "base/file.h"
#include "base/parallel.h"
#include "base/trace.h"

#include <pthread.h>

enum {
    LARGE_FILES_AT_ONCE = 4 /* each sends several parts at once */
};

typedef struct {
    location where;
    const new_file *pending; /* while it is being written */
    bool complete;
    bool needed;
    bool deleted;
} output;

typedef struct {
    const storage *store;
    VECTOR(output *) files;
    const commit_progress *progress;
    pthread_mutex_t reporting;
    size_t done;
} transfer;

/* No folder is barred, since a local user named these files, not a catalog, and they are only read.
 */
storage upload_disk(void) {
    static location root = {STORE_FILE, "file:///", "", "/"};
    return (storage){.allowed = {&root, 1, 1}};
}

typedef struct {
    const stored_file *listed;
    byte_source file;
} watched_file;

/* The check follows the read, so bytes that were written since never leave here. */
static status read_unchanged(void *context, int64_t offset, char *into, size_t size, error *err) {
    const watched_file *source = context;
    const stored_file *listed = source->listed;
    status result = source->file.read(source->file.context, offset, into, size, err);
    file_info now;
    TRY(file_check(os->stat(listed->where.path, &now), "find", listed->where.path, err));
    if (now.size != listed->size || now.modified_ms != listed->modified_ms)
        return FAIL(err, ERR_INVALID, "%s changed after it was handed over", listed->where.uri);
    return result;
}

status upload_open(arena *scope, const stored_file *source, byte_source *contents, error *err) {
    watched_file *watched = NEW(scope, watched_file);
    TRY_ALLOC(watched, err);
    watched->listed = source;
    *contents = (byte_source){read_unchanged, watched, source->size};
    return file_as_source(scope, source->where.path, 0, source->size, &watched->file, err);
}

static bool enlist(arena *scope, transfer *job, output *file) {
    output **slot = VECTOR_PUSH(scope, &job->files);
    if (slot)
        *slot = file;
    return slot != NULL;
}

static status delete_one(void *context, size_t index, arena *scope, error *err) {
    (void)scope;
    transfer *job = context;
    output *file = job->files.items[index];
    TRACE("commit", "deleting %s, which no attempt needs", file->where.uri);
    file->deleted = storage_delete(job->store, &file->where, err) == OK;
    return OK;
}

bool outputs_delete_except(commit_outputs *outputs, const storage *store, const new_files *needed) {
    SCRATCH(scope);
    for (size_t i = 0; i < needed->count; i++) {
        const map_entry *entry = map_find(&outputs->files, slice_of(needed->items[i].where.uri));
        if (entry)
            ((output *)entry->value)->needed = true;
    }
    transfer job = {.store = store};
    bool all_gone = true;
    for (size_t i = 0; i < outputs->files.entries.count; i++) {
        output *file = outputs->files.entries.items[i].value;
        if (!file->needed && !file->deleted)
            all_gone &= enlist(&scope, &job, file);
        file->needed = false;
    }
    error ignored;
    (void)parallel_for(&scope, job.files.count, PARALLEL_MOST_THREADS, delete_one, &job, &ignored);
    for (size_t i = 0; i < job.files.count; i++)
        all_gone &= job.files.items[i]->deleted;
    return all_gone;
}

static status write_one(void *context, size_t index, arena *scope, error *err) {
    (void)scope;
    transfer *job = context;
    output *file = job->files.items[index];
    SCRATCH(work);
    if (file->pending->copy_of) {
        byte_source contents;
        TRY(upload_open(&work, file->pending->copy_of, &contents, err));
        TRY(storage_create_from(job->store, &file->where, &contents, err));
    } else {
        TRY(storage_create(job->store, &file->where, file->pending->contents, err));
    }
    file->complete = true;
    if (job->progress->report) {
        pthread_mutex_lock(&job->reporting);
        job->progress->report(job->progress->context, "writing files", ++job->done,
                              job->files.count);
        pthread_mutex_unlock(&job->reporting);
    }
    return OK;
}

static status track(commit_outputs *outputs, const location *where, output **out, error *err) {
    map_entry *entry = map_find(&outputs->files, slice_of(where->uri));
    if (!entry) {
        output *file = NEW(outputs->scope, output);
        TRY_ALLOC(file, err);
        TRY(location_parse(outputs->scope, where->uri, &file->where, err));
        TRY_ALLOC(entry = map_insert(outputs->scope, &outputs->files, slice_of(file->where.uri)),
                  err);
        entry->value = file;
    }
    *out = entry->value;
    return OK;
}

status outputs_write(commit_outputs *outputs, const storage *store, const new_files *files,
                     const commit_progress *progress, error *err) {
    SCRATCH(scope);
    transfer job = {.store = store, .progress = progress, .reporting = PTHREAD_MUTEX_INITIALIZER};
    int64_t largest = 1;
    for (size_t i = 0; i < files->count; i++) {
        output *file = NULL;
        TRY(track(outputs, &files->items[i].where, &file, err));
        ASSERT(!file->deleted);
        if (file->complete)
            continue;
        file->pending = &files->items[i];
        TRY_ALLOC(enlist(&scope, &job, file), err);
        if (file->pending->copy_of && file->pending->copy_of->size > largest)
            largest = file->pending->copy_of->size;
    }
    size_t threads = largest > STORAGE_PART_BYTES ? LARGE_FILES_AT_ONCE : PARALLEL_MOST_THREADS;
    return parallel_for(&scope, job.files.count, threads, write_one, &job, err);
}
