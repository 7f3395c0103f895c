/* The storage driver for the local disk, and for network file systems mounted on it. */
#include "storage/driver.h"

#include "base/file.h"

#include <errno.h>

/* A read cannot be cut short, but a plan of many reads can end between two of them. */
static status check_deadline(const storage *store, const location *file, error *err) {
    if (store->due.at_us && deadline_left_ms(store->due) == 0)
        return FAIL(err, ERR_TIMEOUT, "timed out: the deadline passed before %s was read",
                    file->uri);
    return OK;
}

static status local_read(arena *scope, const storage *store, const location *file, size_t limit,
                         slice *contents, error *err) {
    TRY(check_deadline(store, file, err));
    return file_read(scope, file->path, limit, contents, err);
}

static status local_stat(const storage *store, const location *file, stored_file *info,
                         error *err) {
    (void)store;
    file_info found = {0};
    int result = os->stat(file->path, &found);
    TRY(file_check(result == 0 && found.is_folder ? -EISDIR : result, "find", file->path, err));
    *info = (stored_file){*file, found.size, found.modified_ms};
    return OK;
}

static status local_read_tail(arena *scope, const storage *store, const location *file, size_t size,
                              slice *contents, int64_t *file_size, error *err) {
    stored_file info;
    TRY(check_deadline(store, file, err));
    TRY(local_stat(store, file, &info, err));
    *file_size = info.size;
    size = (uint64_t)info.size < size ? (size_t)info.size : size;
    TRY(file_read_range(scope, file->path, info.size - (int64_t)size, size, contents, err));
    if (contents->size != size)
        return FAIL(err, ERR_IO, "%s changed while it was being read", file->uri);
    return OK;
}

static status local_read_range(const storage *store, const location *file, int64_t offset,
                               int64_t size, byte_sink sink, error *err) {
    (void)store;
    SCRATCH(scope);
    byte_source range;
    TRY(file_as_source(&scope, file->path, offset, size, &range, err));
    return stream_copy(&range, sink, err);
}

static status local_create(const storage *store, const location *file, slice contents, error *err) {
    (void)store;
    return file_create(file->path, contents, err);
}

static status local_create_from(const storage *store, const location *file,
                                const byte_source *contents, error *err) {
    (void)store;
    return file_create_from(file->path, contents, err);
}

static status local_remove(const storage *store, const location *file, error *err) {
    (void)store;
    return file_check(os->remove(file->path), "delete", file->path, err);
}

typedef struct {
    const location *folder;
    storage_visitor visit;
    void *context;
    error *err;
    status result;
} folder_walk;

static bool on_folder_entry(void *context, const char *name, const file_info *info);

static status local_list(const storage *store, const location *folder, storage_visitor visit,
                         void *context, error *err) {
    (void)store;
    folder_walk walk = {folder, visit, context, err, OK};
    int result = os->list(folder->path, on_folder_entry, &walk);
    TRY(walk.result);
    return file_check(result == -ENOENT ? 0 : result, "list", folder->path, err);
}

static bool on_folder_entry(void *context, const char *name, const file_info *info) {
    folder_walk *walk = context;
    if (info->is_link)
        return true;
    SCRATCH(scope);
    stored_file file = {.size = info->size, .modified_ms = info->modified_ms};
    walk->result = location_join(&scope, walk->folder, name, &file.where, walk->err);
    if (walk->result == OK)
        walk->result = info->is_folder
                           ? local_list(NULL, &file.where, walk->visit, walk->context, walk->err)
                           : walk->visit(walk->context, &file, walk->err);
    return walk->result == OK;
}

const storage_driver local_driver = {
    .scheme = "file://",
    .spellings = (const char *const[]){"file:///", "file://localhost/", NULL},
    .read = local_read,
    .read_tail = local_read_tail,
    .read_range = local_read_range,
    .stat = local_stat,
    .create = local_create,
    .create_from = local_create_from,
    .remove = local_remove,
    .list = local_list,
};
